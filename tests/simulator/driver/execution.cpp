#include "driver/execution.h"

#include "driver/allocation.h"
#include "simt/scheduler.h"

#include <csetjmp>
#include <csignal>

namespace sim {
namespace {

thread_local __attribute__((tls_model("initial-exec"))) Context* running_in = nullptr;
sigjmp_buf abandon_work;
CUresult fault_status;
std::string& fault_reason = *new std::string;
struct sigaction host_handlers[NSIG];

std::string locate(const void* address) {
    const Allocation* allocation = find_allocation(address);
    return allocation ? allocation->locate(address) : text(address, ", outside every allocation");
}

// A fault of the host is fatal. Returning repeats it under the handler that ours displaced.
void pass_to_host(int signal, const siginfo_t& info) {
    if (signal == SIGSEGV && info.si_code > 0 && find_allocation(info.si_addr))
        report_violation("after this call, host code accessed " + locate(info.si_addr));
    sigaction(signal, &host_handlers[signal], nullptr);
    host_handlers[signal] = {};
    if (info.si_code <= 0)
        raise(signal);
}

void on_signal(int signal, siginfo_t* info, void*) {
    if (!running_in)
        return pass_to_host(signal, *info);
    if (signal == SIGFPE)
        device_fault(CUDA_ERROR_LAUNCH_FAILED,
                     "an integer division by zero, or one that overflows");
    const Allocation* allocation = find_allocation(info->si_addr);
    if (allocation && &allocation->context != running_in)
        device_fault(CUDA_ERROR_ILLEGAL_ADDRESS, "an access to another GPU's memory");
    touch_range(info->si_addr, 1);
}

// Checked before all work, since the host may have set handlers of its own meanwhile.
void install_handlers() {
    struct sigaction ours = {}, before;
    ours.sa_sigaction = on_signal;
    ours.sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK;
    for (const int signal : {SIGSEGV, SIGFPE}) {
        sigaction(signal, &ours, &before);
        if (before.sa_sigaction != on_signal)
            host_handlers[signal] = before;
    }
}

} // namespace

void device_fault(CUresult status, const std::string& reason) {
    fault_status = status;
    fault_reason = reason + simt::abandon_launch();
    siglongjmp(abandon_work, 1);
}

void touch_range(const void* address, size_t bytes) {
    if (bytes > 0 && !open_for_device(address, bytes))
        device_fault(CUDA_ERROR_ILLEGAL_ADDRESS, "an access to " + locate(address));
}

void execute(const Work& work, Context& context) {
    if (context.sticky_error)
        return;
    install_handlers();
    // The thread's own signal stack may be freed memory: OpenVINO's CPU device can leave it so.
    static char signal_stack[256 << 10];
    const stack_t ours{signal_stack, 0, sizeof signal_stack};
    stack_t hosts;
    sigaltstack(&ours, &hosts);
    fault_status = CUDA_SUCCESS;
    running_in = &context;
    if (sigsetjmp(abandon_work, 0) == 0)
        work.run();
    running_in = nullptr;
    sigaltstack(&hosts, nullptr);
    if (const Allocation* overrun = close_device_memory(); overrun && !fault_status) {
        fault_status = CUDA_ERROR_ILLEGAL_ADDRESS;
        fault_reason = text("a write just outside an allocation of ", overrun->size, " bytes");
    }
    if (fault_status) {
        context.sticky_error = fault_status;
        report_violation(text("in ", work.name, ": ", fault_reason));
    }
}

} // namespace sim
