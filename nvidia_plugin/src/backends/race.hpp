// The user's GPU has the last word on each `Contender`, and on dependent launch.
#pragma once

#include "runtime/program.hpp"

namespace ov::nvidia_gpu {

struct RaceRules {
    /// A contender that is right stays, even if it is slower.
    bool is_forced;
    bool use_graphs;
    bool dependent_launch;
    /// Where to mark that a race is under way, or empty.
    std::filesystem::path marker_folder;
};

/// Drops the contenders of a loaded program that are wrong, or slower than what they replace.
void race(Program& program, const RaceRules& rules);

/// Drops those that are expected to lose, without a device.
void drop_unpromising(Program& program);

} // namespace ov::nvidia_gpu
