#include "cuda/driver.hpp"

#include <openvino/core/except.hpp>
#include <shared_mutex>
#include <utility>

#include "cuda/conditional.hpp"
#include "support/errors.hpp"

namespace ov::nvidia_gpu::cuda {
namespace {

thread_local int gpu_in_scope = -1;
/// Shared by captures, which a device-wide synchronize would invalidate, and fail because of.
std::shared_mutex capturing;

} // namespace

std::string describe(CUresult result, const char* call) {
    const char *name = nullptr, *meaning = nullptr;
    CUDA_FUNCTION(cuGetErrorName)(result, &name);
    CUDA_FUNCTION(cuGetErrorString)(result, &meaning);
    return std::string(call) + " failed in the NVIDIA driver with " +
           (name ? name : "an unknown error") + " (" + std::to_string(result) +
           "): " + (meaning ? meaning : "");
}

void check(CUresult result, const char* call) {
    if (result == CUDA_SUCCESS)
        return;
    note_if_sticky(result, call);
    OPENVINO_THROW(describe(result, call));
}

int device_count() {
    int count = 0, version = 0;
    if (const CUresult started = start_driver(); started != CUDA_ERROR_NO_DEVICE) {
        check(started, "cuInit");
        CUDA_CALL(cuDeviceGetCount, &count);
    }
    if (count == 0)
        OPENVINO_THROW("The NVIDIA driver finds no GPU. Check `nvidia-smi` and "
                       "CUDA_VISIBLE_DEVICES.");
    CUDA_CALL(cuDriverGetVersion, &version);
    check_driver_version(version);
    return count;
}

Device::Device(int ordinal) : ordinal(ordinal) {
    CUDA_CALL(cuDeviceGet, &device_, ordinal);
    char text[256] = {};
    CUDA_CALL(cuDeviceGetName, text, sizeof text - 1, device_);
    name = text;
    const auto attribute = [&](CUdevice_attribute which) {
        int value = 0;
        CUDA_CALL(cuDeviceGetAttribute, &value, which, device_);
        return value;
    };
    architecture = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) * 10 +
                   attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    multiprocessors = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    shared_bytes = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
    l2_bytes = attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
    CUDA_CALL(cuDriverGetVersion, &driver_version);
}

Device::~Device() {
    if (context_ && !is_forked())
        CUDA_FUNCTION(cuDevicePrimaryCtxRelease)(device_);
}

CUcontext Device::context() const {
    const std::lock_guard lock(mutex_);
    if (!context_)
        CUDA_CALL(cuDevicePrimaryCtxRetain, &context_, device_);
    return context_;
}

bool Device::holds(CUdeviceptr address) const {
    const ContextScope scope(*this);
    const auto has = [&](CUpointer_attribute attribute, int wanted) {
        int value = 0;
        const CUresult result = CUDA_FUNCTION(cuPointerGetAttribute)(&value, attribute, address);
        // That is the answer for an address which CUDA does not know.
        if (result == CUDA_ERROR_INVALID_VALUE)
            return false;
        check(result, "cuPointerGetAttribute");
        return value == wanted;
    };
    return has(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_MEMORYTYPE_DEVICE) &&
           has(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, ordinal);
}

ContextScope::ContextScope(const Device& device) {
    check_process();
    capture_mode_.emplace();
    CUDA_CALL(cuCtxPushCurrent, device.context());
    outer_gpu_ = std::exchange(gpu_in_scope, device.ordinal);
}

ContextScope::~ContextScope() {
    gpu_in_scope = outer_gpu_;
    CUcontext popped;
    CUDA_FUNCTION(cuCtxPopCurrent)(&popped);
}

int ContextScope::current_gpu() { return gpu_in_scope; }

Owned<CUstream> make_stream() {
    CUstream stream;
    CUDA_CALL(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    return {stream, CUDA_FUNCTION(cuStreamDestroy)};
}

Owned<CUevent> make_event(unsigned flags) {
    CUevent event;
    CUDA_CALL(cuEventCreate, &event, flags);
    return {event, CUDA_FUNCTION(cuEventDestroy)};
}

void order_after(CUstream first, CUstream waiting) {
    if (first == waiting)
        return;
    const Owned<CUevent> event = make_event(CU_EVENT_DISABLE_TIMING);
    CUDA_CALL(cuEventRecord, event.get(), first);
    CUDA_CALL(cuStreamWaitEvent, waiting, event.get(), 0);
}

float milliseconds_between(CUevent start, CUevent end) {
    float elapsed;
    CUDA_CALL(cuEventElapsedTime, &elapsed, start, end);
    return elapsed;
}

void synchronize_device() {
    const std::lock_guard lock(capturing);
    note_if_sticky(CUDA_FUNCTION(cuCtxSynchronize)(), "cuCtxSynchronize");
}

CUresult Recording::end(CUstream stream) {
    is_open = false;
    CUgraph ended = nullptr;
    const CUresult status = CUDA_FUNCTION(cuStreamEndCapture)(stream, &ended);
    // Any later capture goes into this graph, or into a body that it owns.
    if (!graph)
        graph = {ended, CUDA_FUNCTION(cuGraphDestroy)};
    return status;
}

Recording& current_recording() {
    thread_local Recording recording;
    return recording;
}

Capture capture(CUstream stream, const std::function<void()>& enqueue) {
    const std::shared_lock lock(capturing, std::try_to_lock);
    if (!lock)
        return {nullptr, "another thread was freeing a remote tensor"};
    CUDA_CALL(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    Recording& recording = current_recording() = {nullptr, true};
    std::string failure;
    try {
        enqueue();
    } catch (const std::exception& error) {
        // The caller goes on without a graph, and a real fault shows again then.
        failure = reason_of(error);
    }
    const CUresult ended = recording.is_open ? recording.end(stream) : CUDA_SUCCESS;
    const Owned<CUgraph> graph = std::move(recording.graph);
    if (!failure.empty() || ended != CUDA_SUCCESS)
        return {nullptr, failure.empty() ? describe(ended, "cuStreamEndCapture") : failure};
    CUgraphExec executable;
    const CUresult status = CUDA_FUNCTION(cuGraphInstantiateWithFlags)(&executable, graph.get(), 0);
    // The last two say that a conditional node cannot hold what a library has captured.
    if (status == CUDA_ERROR_OUT_OF_MEMORY || status == CUDA_ERROR_NOT_SUPPORTED ||
        status == CUDA_ERROR_INVALID_VALUE)
        return {nullptr, describe(status, "cuGraphInstantiateWithFlags")};
    check(status, "cuGraphInstantiateWithFlags");
    return {{executable, CUDA_FUNCTION(cuGraphExecDestroy)}};
}

} // namespace ov::nvidia_gpu::cuda
