// Helpers for writing CUDA source against the headers under kernels/.
#pragma once

#include "ir/graph.hpp"
#include "support/text.hpp"

namespace ov::nvidia_gpu {

/// The name in kernels/core/types.cuh.
inline std::string memory_type(Type type) {
    return type == element::boolean ? "boolean" : type.get_type_name();
}

inline std::string register_type(Type type) {
    if (type == element::boolean)
        return "bool";
    return type.is_real() && type != element::f64 ? "f32" : memory_type(type);
}

} // namespace ov::nvidia_gpu
