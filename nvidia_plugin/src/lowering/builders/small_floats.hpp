// The floating-point types of at most 8 bits. The code of an element is its bits, as a u8.
#pragma once

#include "ir/graph.hpp"

namespace ov::nvidia_gpu {

bool is_small_float(Type type);
/// As f32.
Value from_code(Value codes, Type type);
/// Rounds as OpenVINO's own conversions do.
Value to_code(Value x, Type type);

} // namespace ov::nvidia_gpu
