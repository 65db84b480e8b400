// Weights that a model holds as codes of at most 8 bits, with scales and zero points.
#pragma once

#include "ir/bits.hpp"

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
std::optional<Compression> compression_of(Value weights);

/// Such weights as the constants that lie in device memory. They are laid out when the model loads.
class CompressedWeights {
public:
    static std::optional<CompressedWeights> find(Value weights);

    /// The weights, computed in each inference. `select` rearranges each of their ingredients.
    Value unpacked(const std::function<Value(Value)>& select) const;

    Compression format;
    Dims dims;
    Value bytes;
    /// [row, group], with extent 1 where they repeat.
    Value scales;
    Value zero_points;
    /// An f32 for every code, or null.
    Value table;
};

} // namespace ov::nvidia_gpu
