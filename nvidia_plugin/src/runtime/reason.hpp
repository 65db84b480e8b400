#pragma once

#include <openvino/core/except.hpp>

namespace ov::nvidia_gpu {

/// An error's message, without the line in which OpenVINO says where it was thrown.
inline std::string reason_of(const std::exception& error) {
    std::string text = error.what();
    if (text.rfind("Exception from ", 0) == 0)
        text.erase(0, text.find('\n') + 1);
    return text.erase(text.find_last_not_of('\n') + 1);
}

} // namespace ov::nvidia_gpu
