// Helpers for writing CUDA source against the headers of this folder.
#pragma once

#include <sstream>

#include "graph/graph.hpp"

namespace ov::nvidia_gpu {

template <class... Parts> std::string text(const Parts&... parts) {
    std::ostringstream stream;
    stream.imbue(std::locale::classic());
    (stream << ... << parts);
    return stream.str();
}

/// The name in kernels/types.cuh.
inline std::string memory_type(Type type) {
    return type == element::boolean ? "boolean" : type.get_type_name();
}

inline std::string register_type(Type type) {
    if (type == element::boolean)
        return "bool";
    return type.is_real() && type != element::f64 ? "f32" : memory_type(type);
}

} // namespace ov::nvidia_gpu
