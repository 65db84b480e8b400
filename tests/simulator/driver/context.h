// The simulated GPUs and their primary contexts.
#pragma once

#include "core/call.h"

#include <cuda.h>
#include <vector>

namespace sim {

struct Card {
    const char* name;
    int architecture; // 90 for sm_90
    int multiprocessors;
    int threads_per_multiprocessor;
    int shared_bytes_opt_in;
    int shared_bytes_per_multiprocessor;
    int l2_bytes;
    size_t memory_bytes;
};

const Card& card();

struct Context {
    int references = 0;
    size_t allocated_bytes = 0;
    CUresult sticky_error = CUDA_SUCCESS;
};

// One for each visible GPU.
std::vector<Context>& contexts();

void require_initialized();
Context& context_of(CUdevice device);

// The calling thread's context. Fails if there is none, or if a kernel has faulted in it.
Context& current_context();

// Requires that the current context is the one in which `what` was made.
void require_owner(const Context* owner, const char* what);

// Makes an injected error sticky if the manual says that it is.
CUresult remember_if_sticky(CUresult status);

template <class Body>
CUresult driver_call(const char* name, const Body& body,
                     CUresult default_failure = CUDA_ERROR_INVALID_VALUE) {
    const std::lock_guard lock(global_lock());
    return remember_if_sticky(api_call(name, default_failure, [&] {
        require_initialized();
        body();
    }));
}

// An entry point of a library on top of the driver, which reports the driver's errors as its own.
template <class Status, class Body>
Status library_call(const char* name, Status default_failure, Status driver_failure,
                    const Body& body) {
    try {
        return api_call(name, default_failure, body);
    } catch (const Failure<CUresult>&) {
        return driver_failure;
    }
}

} // namespace sim
