#pragma once

#include "ir/arithmetic.hpp"

namespace ov::nvidia_gpu {

/// Where blocks lie along one axis.
struct Overlap {
    Expr stride;
    int64_t dilation;
    /// The position in the first block's frame at which the result starts.
    Expr start;
    Expr output;
};

/// Adds up [leading..., blocks..., kernel...] into [leading..., output...]. Each result gathers
/// from the few blocks that reach it, so the order of the sum is fixed.
inline Value overlap_add(Value x, const std::vector<Overlap>& axes) {
    const size_t spatial = axes.size(), leading = x.rank() - 2 * spatial;
    Dims reaching, output;
    for (size_t k = 0; k < spatial; ++k) {
        const Expr span = (x.dim(leading + spatial + k) - 1) * axes[k].dilation + 1;
        reaching.push_back(ceil_div(span, axes[k].stride));
        output.push_back(axes[k].output);
    }
    const Dims dims = join(reaching, part(x.dims(), 0, leading), output);
    const Coordinates own = indices(dims);
    Coordinates blocks, taps;
    Expr inside = 1;
    for (size_t k = 0; k < spatial; ++k) {
        const Overlap& axis = axes[k];
        const Expr position = own[spatial + leading + k] + axis.start;
        const Expr offset = position % axis.stride + own[k] * axis.stride;
        blocks.push_back(position / axis.stride - own[k]);
        taps.push_back(offset / axis.dilation);
        inside = inside * within(blocks[k], x.dim(leading + k)) * less(offset % axis.dilation, 1) *
                 less(taps[k], x.dim(leading + spatial + k));
    }
    const Coordinates at = join(part(own, spatial, spatial + leading), blocks, taps);
    const Axes summed = axis_range(0, spatial);
    return squeeze(sum(view_or(x, dims, at, inside, literal_like(x, 0)), summed), summed);
}

} // namespace ov::nvidia_gpu
