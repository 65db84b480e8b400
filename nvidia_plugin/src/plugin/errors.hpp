#pragma once

#include <openvino/core/except.hpp>

namespace ov::nvidia_gpu {

/// Runs the body of a call from OpenVINO. AUTO, HETERO and users' callbacks expect `ov::Exception`
/// and nothing else, so any other error becomes one.
template <class Body> decltype(auto) guarded(const char* activity, const Body& body) {
    try {
        return body();
    } catch (const ov::Exception&) {
        throw;
    } catch (const std::exception& error) {
        OPENVINO_THROW(activity, " failed on NVIDIA: ", error.what());
    }
}

} // namespace ov::nvidia_gpu
