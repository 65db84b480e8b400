// Weights that a model holds as codes of at most 8 bits, with scales and zero points, or in 16 bits
// where it computes in f32.
#pragma once

#include "ir/bits.hpp"
#include "ir/storage.hpp"

namespace ov::nvidia_gpu {

/// What matrices must share to be joined without growing.
struct Compression {
    Packing packing;
    /// The number that each code stands for, or null where that is the code itself.
    Value table;
    /// How many neighbours in a row have one scale and one zero point.
    int64_t group;

    bool operator==(const Compression& other) const {
        return packing == other.packing && table == other.table && group == other.group;
    }
};

/// Nothing unless the weights are a large constant of the form (number - zero point) * scale,
/// however they are rearranged. Their last axis is a row.
std::optional<Compression> compression_of(Value weights, const Precision& precision);

/// Such weights as a `Dequantize` of constants that are laid out when the model loads, or null.
Value as_compressed(Value weights, const Precision& precision);

} // namespace ov::nvidia_gpu
