// The user's GPU has the last word on our product kernels, and on dependent launch.
#pragma once

#include "runtime/program.hpp"

namespace ov::nvidia_gpu {

struct RaceRules {
    /// A kernel that is right stays, even if it is slower.
    bool prefers_own;
    bool use_graphs;
    /// Where to mark that a race is under way, or empty.
    std::filesystem::path marker_folder;
};

/// Drops the candidates of a loaded program that are wrong or slower than the libraries.
void race(Program& program, const RaceRules& rules);

/// Drops those that are expected to lose, without a device.
void drop_unpromising(Program& program);

} // namespace ov::nvidia_gpu
