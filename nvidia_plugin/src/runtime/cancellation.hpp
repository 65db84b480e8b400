// How `cancel()` reaches a loop, on the host or on the device.
#pragma once

#include <cstdint>
#include <functional>
#include <mutex>

namespace ov::nvidia_gpu {

class Cancellation {
public:
    /// Throws if the running inference has been cancelled.
    std::function<void()> check;

    /// Until it is called with null, `raise` sets this flag, which kernels read.
    void watch(volatile uint32_t* flag) {
        const std::lock_guard lock(mutex_);
        flag_ = flag;
    }
    /// For any thread, once `check` would throw.
    void raise() {
        const std::lock_guard lock(mutex_);
        if (flag_)
            *flag_ = 1;
    }

private:
    std::mutex mutex_;
    volatile uint32_t* flag_ = nullptr;
};

} // namespace ov::nvidia_gpu
