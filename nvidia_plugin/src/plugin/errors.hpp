#pragma once

#include <openvino/runtime/exception.hpp>

#include "cuda/process.hpp"
#include "support/errors.hpp"

namespace ov::nvidia_gpu {

/// Runs the body of a call from OpenVINO, and names the activity in any error. AUTO, HETERO and
/// users' callbacks expect `ov::Exception` and nothing else.
template <class Body> decltype(auto) guarded(const char* activity, const Body& body) {
    try {
        cuda::check_process();
        return body();
    } catch (const ov::Cancelled&) {
        throw;
    } catch (const std::exception& error) {
        const std::string reason = reason_of(error), verdict = cuda::process_failure();
        OPENVINO_THROW(activity, " failed on NVIDIA: ", reason,
                       verdict.empty() || verdict == reason ? "" : "\n" + verdict);
    }
}

} // namespace ov::nvidia_gpu
