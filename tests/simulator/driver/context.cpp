#include "driver/context.h"

#include "core/controls.h"

#include <set>
#include <unistd.h>

using namespace sim;

namespace {

pid_t initializing_process = 0;

// A plain array, since a client's thread-local destructors may still push and pop.
constexpr int max_depth = 64;
thread_local Context* context_stack[max_depth];
thread_local int depth = 0;

// As in the real driver, the list ends at its first invalid entry.
size_t count_visible_devices() {
    const int64_t installed = setting("GPUS", 1);
    const char* list = std::getenv("CUDA_VISIBLE_DEVICES");
    if (!list)
        return installed;
    std::set<int64_t> visible;
    std::istringstream entries(list);
    for (int64_t index; entries >> index && index >= 0 && index < installed; entries.ignore())
        if (!visible.insert(index).second)
            return 0;
    return visible.size();
}

} // namespace

std::vector<Context>& sim::contexts() { return immortal<std::vector<Context>>(); }

void sim::require_initialized() {
    require(initializing_process != 0, CUDA_ERROR_NOT_INITIALIZED, "cuInit has not succeeded");
    if (initializing_process != getpid()) // CUDA does not survive a fork.
        throw Failure<CUresult>{CUDA_ERROR_NOT_INITIALIZED};
}

Context& sim::context_of(CUdevice device) {
    if (device < 0 || static_cast<size_t>(device) >= contexts().size())
        throw Failure<CUresult>{CUDA_ERROR_INVALID_DEVICE};
    return contexts()[device];
}

Context& sim::current_context() {
    require_initialized();
    require(depth > 0, CUDA_ERROR_INVALID_CONTEXT, "this thread has no current context");
    Context& context = *context_stack[depth - 1];
    require(context.references > 0, CUDA_ERROR_CONTEXT_IS_DESTROYED,
            "the current context has been released");
    if (context.sticky_error)
        throw Failure<CUresult>{context.sticky_error};
    return context;
}

void sim::require_owner(const Context* owner, const char* what) {
    require(owner == &current_context(), CUDA_ERROR_INVALID_HANDLE, what,
            " belongs to another context than the current one");
}

CUresult sim::remember_if_sticky(CUresult status) {
    const bool sticky =
        status == CUDA_ERROR_ILLEGAL_ADDRESS || status == CUDA_ERROR_ASSERT ||
        status == CUDA_ERROR_LAUNCH_TIMEOUT ||
        (status >= CUDA_ERROR_HARDWARE_STACK_ERROR && status <= CUDA_ERROR_LAUNCH_FAILED);
    if (sticky && depth > 0)
        context_stack[depth - 1]->sticky_error = status;
    return status;
}

extern "C" void simulator_clear_sticky_errors() {
    const std::lock_guard lock(global_lock());
    for (Context& context : contexts())
        context.sticky_error = CUDA_SUCCESS;
}

CUresult cuInit(unsigned flags) {
    return api_call("cuInit", CUDA_ERROR_SYSTEM_NOT_READY, [&] {
        require(flags == 0, CUDA_ERROR_INVALID_VALUE, "flags must be 0");
        if (!initializing_process) {
            contexts().resize(count_visible_devices());
            if (contexts().empty())
                throw Failure<CUresult>{CUDA_ERROR_NO_DEVICE};
            initializing_process = getpid();
        }
        require_initialized();
    });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* handle, CUdevice device) {
    return driver_call("cuDevicePrimaryCtxRetain", [&] {
        Context& context = context_of(device);
        ++context.references;
        *handle = reinterpret_cast<CUcontext>(&context);
    });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
    return driver_call("cuDevicePrimaryCtxRelease", [&] {
        Context& context = context_of(device);
        require(context.references > 0, CUDA_ERROR_INVALID_CONTEXT, "the context is not retained");
        --context.references;
    });
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
    return driver_call("cuDevicePrimaryCtxGetState", [&] {
        *flags = 0;
        *active = context_of(device).references > 0;
    });
}

CUresult cuCtxPushCurrent(CUcontext handle) {
    return driver_call("cuCtxPushCurrent", [&] {
        require(depth < max_depth, CUDA_ERROR_INVALID_VALUE, "contexts are pushed and not popped");
        for (Context& context : contexts()) {
            if (handle == reinterpret_cast<CUcontext>(&context) && context.references > 0) {
                context_stack[depth++] = &context;
                return;
            }
        }
        violate(CUDA_ERROR_INVALID_CONTEXT, "the handle names no retained context");
    });
}

CUresult cuCtxPopCurrent(CUcontext* handle) {
    return driver_call("cuCtxPopCurrent", [&] {
        require(depth > 0, CUDA_ERROR_INVALID_CONTEXT, "this thread has no current context");
        --depth;
        if (handle)
            *handle = reinterpret_cast<CUcontext>(context_stack[depth]);
    });
}

CUresult cuCtxGetCurrent(CUcontext* handle) {
    return driver_call("cuCtxGetCurrent", [&] {
        *handle = depth > 0 ? reinterpret_cast<CUcontext>(context_stack[depth - 1]) : nullptr;
    });
}
