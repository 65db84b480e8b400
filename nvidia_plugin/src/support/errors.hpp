#pragma once

#include <algorithm>
#include <openvino/core/except.hpp>

#include "support/text.hpp"

namespace ov::nvidia_gpu {

/// The model, or the shapes given to it, break an operation's rules. No device could run that.
struct InvalidModel : std::runtime_error {
    template <class... Parts>
    explicit InvalidModel(const Parts&... parts) : std::runtime_error(text(parts...)) {}
};

template <class... Parts> void require_valid(bool holds, const Parts&... reason) {
    if (!holds)
        throw InvalidModel(reason...);
}

/// An error's message, without the line in which OpenVINO says where it was thrown.
inline std::string reason_of(const std::exception& error) {
    std::string message = error.what();
    if (message.rfind("Exception from ", 0) == 0)
        message.erase(0, message.find('\n') + 1);
    return message.erase(message.find_last_not_of('\n') + 1);
}

/// For an exception that the compiler did not mean to throw.
inline std::string own_fault(const std::exception& error) {
    std::string reason = reason_of(error);
    std::replace(reason.begin(), reason.end(), '\n', ' ');
    return "a fault in the plugin (" + reason + "). Please report it";
}

} // namespace ov::nvidia_gpu
