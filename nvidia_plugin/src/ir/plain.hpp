#pragma once

#include "ir/graph.hpp"

namespace ov::nvidia_gpu {

/// A matmul, convolution or contraction as views, maps and a sum, for the cases that no library
/// takes.
Value plain_form(Value product);

/// Where each of a contraction's modes stands in another list of them.
Axes mode_positions(const std::vector<int32_t>& modes, const std::vector<int32_t>& within);

} // namespace ov::nvidia_gpu
