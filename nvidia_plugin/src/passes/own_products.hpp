// The matmuls and convolutions that one of our own kernels may take.
#pragma once

#include "ir/storage.hpp"

namespace ov::nvidia_gpu {

/// A product as [rows, depth] data times [columns, depth] constant weights.
struct OwnProduct {
    /// Nothing if only a library takes it, whatever the shapes.
    static std::optional<OwnProduct> of(Value product, const Storage& storage);

    /// Past this, the libraries' larger tiles win whatever is fused.
    static constexpr double most_operations = 4e9;
    static constexpr int64_t most_vector_rows = 8;

    int64_t depth() const { return taps * channels / groups; }
    double operations(double rows) const { return 2 * rows * columns * depth(); }
    bool takes_vector(double rows) const {
        return rows <= (tensor_cores && !has_codes ? 1 : most_vector_rows);
    }
    bool takes_tiles(double rows) const {
        return tensor_cores && operations(rows) <= most_operations;
    }

    Value anchor;
    Type type;
    Expr rows;
    /// The last is the data's, over all groups.
    int64_t columns, taps, channels;
    int64_t groups;
    /// Whether the weights are a `Dequantize`, and whether that is of integers.
    bool packed, has_codes;
    bool tensor_cores = false;
    /// Each sum is so short that a thread keeps its weights in registers.
    bool is_narrow = false;
};

} // namespace ov::nvidia_gpu
