// Reading a tensor between its elements, which resizing, warping and region pooling share.
#pragma once

#include "ir/arithmetic.hpp"

namespace ov::nvidia_gpu {

/// The way back from the working type. Integers round to nearest and saturate.
Value rounded_to(Value x, Type type);

/// How much an element counts at a distance from the point that is read.
struct Filter {
    enum Kind { Nearest, Linear, Cubic } kind;
    double cubic_coefficient = -0.75;

    int64_t taps() const { return kind == Cubic ? 4 : kind == Linear ? 2 : 1; }
    /// `distance` is an expression over the operands. Not for `Nearest`.
    Value weight(const std::string& distance, Values operands, Type type) const;
};

/// What lies outside a tensor.
enum class Border { Zeros, Repeat, MirrorAtEdges, MirrorAtCentres };

/// Like `gather`, but a real point interpolates between the elements around it, and the nearest
/// of two is the even one. An integer point names one element. Any filter but `Nearest` gives the
/// working type.
Value sample(Value x, const Dims& dims, const Coordinates& at, const Axes& axes,
             const Values& points, const Filter& filter, Border border);

/// The sum over the first axes of `x` times all the weights. An infinity of weight 0 is left out.
Value weighted_sum(Value x, const Values& weights, size_t axes);

/// Runs `function(x, position)` on `x` in the order of its memory, where `position[k]` is the
/// place that axis k has there. So data between convolutions stays channels-last.
template <class Function> Value in_memory_order(Value x, Function function) {
    const Axes order = memory_order({x}).value_or(axis_range(0, x.rank()));
    return transpose(function(transpose(x, order), inverse(order)), inverse(order));
}

} // namespace ov::nvidia_gpu
