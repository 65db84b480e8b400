// The CUDA driver: devices, contexts, and owners of its handles.
#pragma once

#include <cuda.h>

#include <mutex>
#include <optional>
#include <vector>

#include "cuda/library.hpp"
#include "cuda/memory.hpp"
#include "cuda/process.hpp"
#include "support/gpu.hpp"

#define CUDA_FUNCTION(name) NVIDIA_FUNCTION(::ov::nvidia_gpu::cuda::driver, name)
#define CUDA_CALL(name, ...) ::ov::nvidia_gpu::cuda::check(CUDA_FUNCTION(name)(__VA_ARGS__), #name)

namespace ov::nvidia_gpu::cuda {

std::string describe(CUresult result, const char* call);
void check(CUresult result, const char* call);

/// Throws, naming what is missing, unless there is a usable driver and at least one GPU.
int device_count();

inline bool has_bf16_and_tf32(int architecture) { return architecture >= 80; }

class Device : public Gpu {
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
    int driver_version = 0;

private:
    CUdevice device_;
    mutable std::mutex mutex_;
    mutable CUcontext context_ = nullptr;
};

/// Lets this thread allocate and wait while another, such as PyTorch's, captures in global mode.
class OwnCapturesOnly {
public:
    OwnCapturesOnly() { exchange(); }
    OwnCapturesOnly(const OwnCapturesOnly&) = delete;
    ~OwnCapturesOnly() { exchange(); }

private:
    void exchange() { CUDA_FUNCTION(cuThreadExchangeStreamCaptureMode)(&mode_); }

    CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
};

/// Makes a device current, and afterwards restores what the caller had.
class ContextScope {
public:
    explicit ContextScope(const Device& device);
    ContextScope(const ContextScope&) = delete;
    ~ContextScope();

    /// The ordinal of the device in this thread's innermost scope.
    static int current_gpu();

private:
    int outer_gpu_;
    std::optional<OwnCapturesOnly> capture_mode_;
};

/// Shares an object that owns CUDA handles, to destroy it with its device current.
template <class T>
std::shared_ptr<T> owned_on(std::shared_ptr<const Device> device, std::unique_ptr<T> object) {
    const CUcontext context = device->context();
    return {object.release(), [device, context](T* owned) {
                if (is_forked())
                    return;
                const OwnCapturesOnly capture_mode;
                // At exit the driver may be gone, and with it all that the object owned.
                const bool pushed = CUDA_FUNCTION(cuCtxPushCurrent)(context) == CUDA_SUCCESS;
                delete owned;
                CUcontext popped;
                if (pushed)
                    CUDA_FUNCTION(cuCtxPopCurrent)(&popped);
            }};
}

Owned<CUstream> make_stream();
Owned<CUevent> make_event(unsigned flags = CU_EVENT_DEFAULT);
/// Makes later work on `waiting` wait for the work now queued on `first`. The host does not wait.
void order_after(CUstream first, CUstream waiting);
float milliseconds_between(CUevent start, CUevent end);

/// Waits for all work in the current context, at a time when none of our streams is capturing.
void synchronize_device();

struct Capture {
    /// Null if the capture failed, as it does when another thread synchronizes the device.
    Owned<CUgraphExec> graph;
    std::string failure = {};
};

/// What `enqueue` puts on the stream, as a graph.
Capture capture(CUstream stream, const std::function<void()>& enqueue);

} // namespace ov::nvidia_gpu::cuda
