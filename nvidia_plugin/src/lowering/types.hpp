// OpenVINO's element types as the types of values. A packed integer is an 8-bit one, and a float of
// at most 8 bits is an f32.
#pragma once

#include "ir/graph.hpp"

namespace ov::nvidia_gpu {

/// The type of the value that stands for a tensor of this type. Throws `Unsupported` if none does.
Type value_type(Type type);

/// The type and shape in which a tensor lies in memory.
std::pair<Type, Dims> memory_form(Type type, const Dims& dims);
/// The value of a tensor, from its memory form, and the reverse.
Value decode(Value stored, Type type, const Dims& dims);
Value encode(Value v, Type type);

/// The value that stands for `v` converted to any of OpenVINO's types.
Value convert_to(Value v, Type type);

} // namespace ov::nvidia_gpu
