// A matmul on compressed weights, as the `Routine` of kernels/gemm/packed_matmul.cuh.
#pragma once

#include "passes/compressed.hpp"

namespace ov::nvidia_gpu {

/// Whether data of this shape has so few rows that the kernel should read the packed weights.
Expr has_few_rows(const Dims& dims);

/// Gives the result of `product` in the type `storage`. For more rows, the same step hands
/// `unpacked` to the library. That is null where there are never more.
Value packed_matmul(Value product, const CompressedWeights& weights, Value unpacked, Type storage);

bool is_packed_matmul(Value v);
/// The `MatMul` that such a step runs for many rows, or null.
Value unpacked_matmul(Value packed);

} // namespace ov::nvidia_gpu
