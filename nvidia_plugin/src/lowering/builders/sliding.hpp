// The geometry that convolutions and pooling share.
#pragma once

#include "lowering/op.hpp"

namespace ov::nvidia_gpu {

struct Sliding {
    Window window;
    /// The spatial extents of the result.
    Dims output;
};

/// From the attributes strides, dilations, pads_begin, pads_end, auto_pad and rounding_type.
Sliding slide(const Op& op, const Dims& input, const Dims& kernel);

/// The attributes strides, dilations and, unless auto_pad overrides them, the pads.
Window explicit_window(const Op& op, size_t axes);

} // namespace ov::nvidia_gpu
