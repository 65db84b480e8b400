#pragma once

#include "ir/graph.hpp"

namespace ov::nvidia_gpu {

/// A product or a `Dequantize` as views, maps and a sum, which any generated kernel can compute.
Value plain_form(Value product);
/// That of a `Dequantize`, with each of its ingredients rearranged by `select`.
Value unpacked(Value weights, const std::function<Value(Value)>& select);

/// [row, group, member]
inline Dims grouped(const Dims& dims, int64_t group) {
    return {count(part(dims, 0, dims.size() - 1)), dims.back() / group, group};
}

/// Where each of a contraction's modes stands in another list of them.
Axes mode_positions(const std::vector<int32_t>& modes, const std::vector<int32_t>& within);

} // namespace ov::nvidia_gpu
