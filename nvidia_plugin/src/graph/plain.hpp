#pragma once

#include "graph/graph.hpp"

namespace ov::nvidia_gpu {

/// A matmul or convolution as views, maps and a sum, for the cases that no library takes.
Value plain_form(Value product);

} // namespace ov::nvidia_gpu
