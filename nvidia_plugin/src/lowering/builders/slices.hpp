// Python's slices, with symbolic bounds.
#pragma once

#include "ir/views.hpp"

namespace ov::nvidia_gpu {

struct SliceRange {
    Expr start;
    Expr length;
};

inline SliceRange resolve_slice(Graph& graph, const Expr& extent, const std::optional<Expr>& start,
                                const std::optional<Expr>& stop, const Expr& step) {
    graph.require(1 - equal(step, 0), "the step is zero");
    const Expr backward = less(step, 0), low = -backward, high = extent - backward;
    const auto bound = [&](const Expr& given) {
        // Models write "to the end" as the largest number of some type.
        if (const auto known = given.constant()) {
            if (*known == INT32_MAX || *known >= largest_extent)
                return high;
            if (*known == INT32_MIN || *known <= -largest_extent)
                return low;
        }
        return choose(less(given, 0), max(given + extent, low), min(given, high));
    };
    const Expr first = start ? bound(*start) : choose(backward, high, low);
    const Expr end = stop ? bound(*stop) : choose(backward, low, high);
    const Expr direction = 1 - 2 * backward;
    const Expr stride = min(step * direction, int64_t(largest_extent));
    return {first, max(ceil_div((end - first) * direction, stride), 0)};
}

inline Value slice_range(Value x, size_t axis, const std::optional<Expr>& start,
                         const std::optional<Expr>& stop, const Expr& step) {
    const SliceRange range = resolve_slice(x.graph(), x.dim(axis), start, stop, step);
    return slice(x, axis, range.start, range.length, step);
}

} // namespace ov::nvidia_gpu
