// Integers of fewer than 8 bits, which share bytes, and the numbers that codes stand for.
#pragma once

#include "ir/graph.hpp"

namespace ov::nvidia_gpu {

/// The elements that a vector of bytes holds.
Value unpack_bits(Value bytes, const Dims& dims, Packing packing);
/// The lowest bits of each integer, as a vector of bytes.
Value pack_bits(Value integers, Packing packing);
/// The integers that would remain after packing.
Value wrap_bits(Value integers, Packing packing);
/// The packing of what `unpack_bits` gave, or of any other 8-bit integers.
std::optional<Packing> packing_of(Value v);

/// The entry of a vector for each code.
Value look_up(Value table, Value codes);

} // namespace ov::nvidia_gpu
