// Arithmetic on boxes, in f32. The last axis holds x and y, or a lower and an upper corner.
#pragma once

#include "lowering/builders/ordering.hpp"
#include "lowering/lowerer.hpp"

namespace ov::nvidia_gpu {

inline Value as_f32(Value x) { return convert(x, element::f32); }
inline Value number(const Op& op, double x) { return literal(op.graph, element::f32, x); }

/// A constant with this many columns.
inline Value number_table(const Op& op, std::vector<float> numbers, size_t columns) {
    const auto owner = std::make_shared<const std::vector<float>>(std::move(numbers));
    const Dims dims{int64_t(owner->size() / columns), int64_t(columns)};
    return op.lowerer.constant(element::f32, dims, owner->data(), owner);
}

/// Joins tensors along the last axis. The other axes broadcast.
inline Value side_by_side(Values parts) {
    Dims leading;
    for (Value v : parts)
        leading = broadcast_dims(leading, part(v.dims(), 0, v.rank() - 1));
    for (Value& v : parts)
        v = broadcast(v, join(leading, {v.dim(-1)}));
    return concat(parts, leading.size());
}

/// Makes each tensor one column.
inline Value as_columns(Values parts, Type type = element::f32) {
    for (Value& v : parts)
        v = as_column(convert(v, type));
    return side_by_side(parts);
}

inline Value first_pair(Value boxes) { return slice(boxes, boxes.rank() - 1, 0, 2); }
inline Value second_pair(Value boxes) { return slice(boxes, boxes.rank() - 1, 2, 2); }
/// Turns (height, width) into (width, height).
inline Value swapped_pair(Value x) { return slice(x, x.rank() - 1, 1, 2, -1); }
/// The same point for both corners.
inline Value both_corners(Value point) { return side_by_side({point, point}); }

/// `margin` is 1 where both corners are pixels inside the box.
inline Value box_sizes(Value boxes, double margin) {
    return second_pair(boxes) - first_pair(boxes) + margin;
}

inline Value boxes_around(Value centres, Value sizes, double margin = 0) {
    return side_by_side({centres - sizes * 0.5, centres + sizes * 0.5 - margin});
}

inline Value clipped(Value x, Value limit) {
    return maximum(minimum(x, limit), literal_like(x, 0));
}

/// Boxes by their centres and sizes.
struct CentredBoxes {
    Value centres, sizes;
    Value corners(double margin = 0) const { return boxes_around(centres, sizes, margin); }
};

/// Moves anchors by a share of their size, and scales them by the exponential of the second pair.
inline CentredBoxes regressed(Value anchors, Value deltas, double margin,
                              double largest_log = HUGE_VAL) {
    const Value sizes = box_sizes(anchors, margin);
    return {first_pair(deltas) * sizes + (first_pair(anchors) + sizes * 0.5),
            exp(minimum(second_pair(deltas), literal_like(deltas, largest_log))) * sizes};
}

/// The (x, y) of each cell of a grid, as [height, width, 1, 2].
inline Value grid_cells(Graph& graph, const Expr& height, const Expr& width) {
    const Dims dims{height, width, 1};
    return as_columns({iota(graph, dims, 1), iota(graph, dims, 0)});
}

} // namespace ov::nvidia_gpu
