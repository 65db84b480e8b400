// Helpers for writing CUDA source against the headers under kernels/.
#pragma once

#include "ir/graph.hpp"

namespace ov::nvidia_gpu {

struct KernelSource {
    /// The embedded header that declares what the body calls.
    std::string header;
    int threads;
    std::string parameters;
    std::string body;
    /// Of dynamic shared memory. They follow from the body.
    int shared_bytes = 0;
    /// The blocks in each cluster, which follow from the body too.
    int cluster = 1;
    /// Whether the body waits for earlier kernels itself, after it has fetched its weights.
    bool waits = false;

    bool operator<(const KernelSource& other) const {
        return std::tie(body, parameters, threads, header) <
               std::tie(other.body, other.parameters, other.threads, other.header);
    }
};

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
