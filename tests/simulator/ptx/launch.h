// Runs a kernel: one block at a time, and each warp as far ahead of the others as barriers allow.
// The order of blocks and warps follows the seed.
#pragma once

#include "ptx/footprint.h"

#include <ostream>

namespace ptx {

struct Index {
    unsigned x, y, z;

    u64 volume() const { return u64{x} * y * z; }
};

inline std::ostream& operator<<(std::ostream& out, Index index) {
    return out << '(' << index.x << ", " << index.y << ", " << index.z << ')';
}

struct Configuration {
    Index grid, block;
    size_t dynamic_shared_bytes;
    // How many neighbouring blocks along x make one.
    unsigned cluster = 1;
};

// `parameters` are laid out as `kernel.parameters` says. A thread's fault is a `device_fault`.
Footprint launch(const Kernel& kernel, const Configuration& configuration,
                 const std::string& parameters);

} // namespace ptx
