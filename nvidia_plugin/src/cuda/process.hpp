// The two ways in which a process loses CUDA for good: a fork, and a sticky error.
#pragma once

#include <cuda.h>

#include <string>

namespace ov::nvidia_gpu::cuda {

/// Starts the driver, and gives the status of that.
CUresult start_driver();
/// Remembers the status, if it is an error after which CUDA does no more work.
void note_if_sticky(CUresult status, const char* call);

/// Whether this is the child of a process that had started the driver. Its handles and locks then
/// belong to the parent's threads, so nothing that it inherited may be used or destroyed.
bool is_forked();
void check_not_forked();
/// How many children this process has forked.
size_t forks_so_far();
/// The cause and the remedy after a fork or a sticky error, and otherwise empty.
std::string process_failure();
/// Throws that.
void check_process();

} // namespace ov::nvidia_gpu::cuda
