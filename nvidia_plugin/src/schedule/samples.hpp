// Shapes that stand for those which a dynamic model will meet, to plan for and to time.
#pragma once

#include "ir/graph.hpp"

namespace ov::nvidia_gpu {

/// A value for each symbol.
using Sample = std::vector<int64_t>;

/// Those of the usual shapes that the first segment accepts, the smallest first. A static model has
/// one.
std::vector<Sample> samples_of(const Graph& graph, int64_t image_side = 224);

} // namespace ov::nvidia_gpu
