#pragma once

#include "schedule/fusion.hpp"

namespace ov::nvidia_gpu {

/// Neighbouring pointwise kernels that do not read each other's results become one launch.
std::vector<Step> with_neighbours_joined(std::vector<Step> steps);

} // namespace ov::nvidia_gpu
