// Sorting, scanning and searching along the last axis. Positions are i64.
#pragma once

#include "lowering/op.hpp"

namespace ov::nvidia_gpu {

enum class Order { Ascending, Descending };

/// The positions of the first `wanted` elements in a stable sort. NaN is the largest value.
Value ranking(Value x, Order order, const Expr& wanted);
inline Value ranking(Value x, Order order = Order::Ascending) {
    return ranking(x, order, x.dim(-1));
}
/// The positions that sort the rows of a matrix by their first column, then their second, and on.
Value ranking_of_rows(Value matrix);
/// The first position of `ranking` along any axis, by reductions alone. The axis keeps extent 1.
Value first_in_order(Value x, size_t axis, Order order);

/// Inclusive, and of this type.
Value running_sum(Value x, Type type);

/// How many elements of `sorted` precede each value. It is a vector, or has the values' batch axes.
Value insertion_points(Value sorted, Value values, bool after_equal);

/// The positions of the first `wanted` true elements. Past the last one, the length of the row.
Value true_positions(Value mask, const Expr& wanted);
/// The number of true elements of a vector, as an extent. It shares work with `true_positions`.
Expr true_count(const Op& op, Value mask);

/// x[..., positions[..., j], ...], where `positions` covers the leading axes of `x`. A position
/// past the end gives zero.
Value take(Value x, Value positions);
/// `x` in the order that sorts `keys`.
inline Value sorted_by(Value x, Value keys, Order order = Order::Ascending) {
    return take(x, ranking(keys, order));
}

inline Value flat(Value x) { return reshape(x, {count(x.dims())}); }
/// x[..., k]
inline Value component(Value x, const Expr& k) {
    return squeeze(slice(x, x.rank() - 1, k, 1), {x.rank() - 1});
}
/// Gives the tensor a last axis of extent 1.
inline Value as_column(Value x) { return unsqueeze(x, {x.rank()}); }
/// The coordinate along the last axis.
inline Value last_coordinate(Value x) { return iota(x.graph(), x.dims(), x.rank() - 1); }

/// The threads of a block, in routines that give each thread one item.
constexpr int flat_block = 256;

} // namespace ov::nvidia_gpu
