// The CUDA driver: devices, contexts, and owners of its handles.
#pragma once

#include <cuda.h>

#include <mutex>
#include <vector>

#include "cuda/libraries.hpp"

#define CUDA_FUNCTION(name) NVIDIA_FUNCTION(::ov::nvidia_gpu::cuda::driver, name)
#define CUDA_CALL(name, ...) ::ov::nvidia_gpu::cuda::check(CUDA_FUNCTION(name)(__VA_ARGS__), #name)

namespace ov::nvidia_gpu::cuda {

void check(CUresult result, const char* call);

/// Throws, naming what is missing, unless there is a usable driver and at least one GPU.
int device_count();

inline bool has_bf16_and_tf32(int architecture) { return architecture >= 80; }

class Device {
public:
    explicit Device(int ordinal);
    Device(const Device&) = delete;
    ~Device();

    /// The primary context, which other users of CUDA in the process share. Made on first use.
    CUcontext context() const;

    /// Whether the address lies in this GPU's memory.
    bool holds(CUdeviceptr address) const;

    const int ordinal;
    std::string name;
    /// 90 for compute capability 9.0.
    int architecture;

private:
    CUdevice device_;
    mutable std::mutex mutex_;
    mutable CUcontext context_ = nullptr;
};

/// Makes a device current, and afterwards restores what the caller had.
class ContextScope {
public:
    explicit ContextScope(const Device& device);
    ContextScope(const ContextScope&) = delete;
    ~ContextScope();
};

/// Shares an object that owns CUDA handles, to destroy it with its device current.
template <class T>
std::shared_ptr<T> owned_on(std::shared_ptr<const Device> device, std::unique_ptr<T> object) {
    const CUcontext context = device->context();
    return {object.release(), [device, context](T* owned) {
                // At exit the driver may be gone, and with it all that the object owned.
                const bool pushed = CUDA_FUNCTION(cuCtxPushCurrent)(context) == CUDA_SUCCESS;
                delete owned;
                CUcontext popped;
                if (pushed)
                    CUDA_FUNCTION(cuCtxPopCurrent)(&popped);
            }};
}

/// Memory that grows on demand and keeps no contents when it does.
class Buffer {
public:
    enum Place { OnDevice, Pinned };
    explicit Buffer(Place place = OnDevice) : place_(place) {}

    /// Whether `reserve` would move the memory.
    bool lacks(size_t bytes) const { return bytes > size_; }
    void reserve(size_t bytes);
    size_t size() const { return size_; }
    char* data() const { return static_cast<char*>(memory_.get()); }
    CUdeviceptr address() const { return reinterpret_cast<CUdeviceptr>(memory_.get()); }

private:
    Place place_;
    Owned<void*> memory_;
    size_t size_ = 0;
};

Owned<CUstream> make_stream();
Owned<CUevent> make_event(unsigned flags = CU_EVENT_DEFAULT);
/// Makes later work on `waiting` wait for the work now queued on `first`. The host does not wait.
void order_after(CUstream first, CUstream waiting);
float milliseconds_between(CUevent start, CUevent end);

/// What `enqueue` puts on the stream, as a graph. Null if the capture failed, as it does when
/// another thread synchronizes the device meanwhile.
Owned<CUgraphExec> capture(CUstream stream, const std::function<void()>& enqueue);

} // namespace ov::nvidia_gpu::cuda
