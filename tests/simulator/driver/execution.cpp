#include "driver/execution.h"

#include "driver/allocation.h"

#include <csignal>

namespace sim {
namespace {

struct DeviceFault {
    CUresult status;
    std::string reason;
};

Context* running_in = nullptr;
Chain* running_with = nullptr;
int64_t spent = 0;
struct sigaction hosts_handler;

// A fault of the host is fatal. Returning repeats it under the handler that ours displaced.
void on_segmentation_fault(int signal, siginfo_t* info, void*) {
    if (info->si_code > 0 && find_allocation(info->si_addr))
        report_violation("after this call, host code accessed " + describe_address(info->si_addr));
    sigaction(signal, &hosts_handler, nullptr);
    hosts_handler = {};
    if (info->si_code <= 0)
        raise(signal);
}

// Checked before all work, since the host may have set a handler of its own meanwhile.
void install_handler() {
    struct sigaction ours = {}, before;
    ours.sa_sigaction = on_segmentation_fault;
    ours.sa_flags = SA_SIGINFO | SA_NODEFER;
    sigaction(SIGSEGV, &ours, &before);
    if (before.sa_sigaction != on_segmentation_fault)
        hosts_handler = before;
}

} // namespace

std::string describe_address(const void* address) {
    const Allocation* allocation = find_allocation(address);
    return allocation ? allocation->locate(address) : text(address, ", outside every allocation");
}

const Context& running_context() { return *running_in; }

Chain& running_chain() { return *running_with; }

void spend(int64_t nanoseconds) { spent += nanoseconds; }

void device_fault(CUresult status, const std::string& reason) { throw DeviceFault{status, reason}; }

void touch_range(const void* address, size_t bytes) {
    if (bytes > 0 && !open_for_device(address, bytes))
        device_fault(CUDA_ERROR_ILLEGAL_ADDRESS, "an access to " + describe_address(address));
}

int64_t execute(const Work& work, Context& context, Chain& chain) {
    if (context.sticky_error)
        return 0;
    if (!work.is_launched_ahead)
        chain = {};
    running_with = &chain;
    spent = work.nanoseconds;
    install_handler();
    running_in = &context;
    try {
        work.run();
    } catch (const DeviceFault& fault) {
        context.sticky_error = fault.status;
        report_violation(text("in ", work.name, ": ", fault.reason));
    }
    close_device_memory();
    return spent;
}

} // namespace sim
