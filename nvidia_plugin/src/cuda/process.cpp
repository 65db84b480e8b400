#include "cuda/process.hpp"

#include <pthread.h>

#include <atomic>
#include <openvino/core/except.hpp>

#include "cuda/driver.hpp"

namespace ov::nvidia_gpu::cuda {
namespace {

std::atomic<bool> started = false, forked = false;
std::atomic<size_t> forks = 0;
/// Never freed, since other threads may still be running at exit.
std::atomic<const std::string*> sticky_error = nullptr;

[[maybe_unused]] const int fork_handler =
    pthread_atfork(nullptr, [] { ++forks; }, [] { forked = started.load(); });

/// Those for which the driver's manual says that the process must be terminated and relaunched.
bool is_sticky(CUresult status) {
    // A newer driver gives these two, which the headers of CUDA 12.6 do not name.
    constexpr int contained = 226, tensor_memory_leak = 721;
    switch (int(status)) {
    case contained:
    case tensor_memory_leak:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_MPS_CLIENT_TERMINATED:
    case CUDA_ERROR_EXTERNAL_DEVICE:
        return true;
    default:
        return false;
    }
}

} // namespace

CUresult start_driver() {
    const auto start = CUDA_FUNCTION(cuInit);
    started = true;
    const CUresult status = start(0);
    // This is the answer in the child of a process where another library had started the driver.
    if (status == CUDA_ERROR_NOT_INITIALIZED)
        OPENVINO_THROW(describe(status, "cuInit"),
                       ". If this process was forked from one that uses CUDA, start it with "
                       "multiprocessing's `spawn` method instead.");
    return status;
}

size_t forks_so_far() { return forks; }

void note_if_sticky(CUresult status, const char* call) {
    if (!is_sticky(status))
        return;
    const std::string* none = nullptr;
    auto first = std::make_unique<std::string>(describe(status, call));
    if (sticky_error.compare_exchange_strong(none, first.get()))
        first.release();
}

bool is_forked() { return forked; }

void check_not_forked() {
    if (forked)
        check_process();
}

std::string process_failure() {
    if (forked)
        return "This process was forked after its parent had started CUDA, which does not survive "
               "a fork. Use multiprocessing's `spawn` method, or fork before listing devices or "
               "compiling.";
    const std::string* cause = sticky_error;
    return cause
               ? "CUDA can do no more work until this process is restarted, because " + *cause + "."
               : "";
}

void check_process() {
    if (const std::string failure = process_failure(); !failure.empty())
        OPENVINO_THROW(failure);
}

} // namespace ov::nvidia_gpu::cuda
