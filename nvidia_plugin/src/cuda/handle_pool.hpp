// The handles of cuBLASLt, cuDNN and cuTENSOR. Destroying one synchronizes the device, which breaks
// any thread's capture, PyTorch's too. So they are reused, and last as long as the process.
#pragma once

#include <map>

#include "cuda/driver.hpp"

namespace ov::nvidia_gpu::cuda {

/// A handle for the current GPU, from the pool or from `create`. It goes back with its last copy.
template <class Handle, class Create> std::shared_ptr<Handle> pooled(const Create& create) {
    struct Pool {
        std::mutex mutex;
        std::map<int, std::vector<Handle*>> idle;
        /// A handle would not outlive its context.
        std::map<int, Device> devices;
    };
    static Pool& pool = *new Pool;
    const int gpu = ContextScope::current_gpu();
    const auto give_back = [gpu](Handle* handle) {
        const std::lock_guard lock(pool.mutex);
        pool.idle[gpu].push_back(handle);
    };
    std::unique_lock lock(pool.mutex);
    pool.devices.try_emplace(gpu, gpu).first->second.context();
    std::vector<Handle*>& idle = pool.idle[gpu];
    Handle* handle = idle.empty() ? nullptr : idle.back();
    if (handle)
        idle.pop_back();
    lock.unlock();
    if (!handle)
        create(&handle);
    return {handle, give_back};
}

} // namespace ov::nvidia_gpu::cuda
