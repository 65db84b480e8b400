// What the operations on regions of interest share.
#pragma once

#include "lowering/builders/ordering.hpp"
#include "lowering/builders/sample.hpp"

namespace ov::nvidia_gpu {

/// Input k as a table with a row of `width` numbers for each region.
inline Value region_table(const Op& op, size_t k, int64_t width) {
    op.graph.require_equal(op[k].dim(1), width, "a region has {} numbers and not {}");
    return widened(op[k]);
}

/// Runs a kernel of kernels/ops/regions.cuh over `images` in NCHW, and gives NCHW. `dims` are the
/// result's, channels-last.
inline Value pool_with(const std::string& function, Value images, Value owners, Value geometry,
                       const Dims& dims, const std::vector<Expr>& more_numbers = {}) {
    const Value x = widened(channels_last(images));
    const CustomCall kernel{"ops/regions.cuh", function,
                            join(part(dims, 0, 3), x.dims(), more_numbers),
                            ceil_div(count(dims), flat_block), flat_block};
    const Values operands{x, convert(owners, element::i64), geometry};
    return channels_first(convert(x.graph().add(kernel, operands, x.type(), dims), images.type()));
}

} // namespace ov::nvidia_gpu
