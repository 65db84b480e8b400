// Integers of fewer than 8 bits, which share bytes, and the numbers that codes stand for.
#pragma once

#include "ir/graph.hpp"

namespace ov::nvidia_gpu {

/// The first element takes the lowest bits of a byte, except that single bits start at the highest.
struct Packing {
    int bits;
    bool is_signed;

    bool operator==(const Packing& other) const {
        return bits == other.bits && is_signed == other.is_signed;
    }
    int per_byte() const { return 8 / bits; }
    Expr bytes(const Dims& dims) const { return ceil_div(count(dims), per_byte()); }
    Type element_type() const { return is_signed ? element::i8 : element::u8; }
};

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
