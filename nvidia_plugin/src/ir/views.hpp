// Builders of the values that compute nothing: leaves, and rearrangements of other values.
#pragma once

#include <cstring>

#include "ir/graph.hpp"

namespace ov::nvidia_gpu {

template <class To, class From> To bit_cast(const From& from) {
    static_assert(sizeof(To) == sizeof(From));
    To to;
    std::memcpy(&to, &from, sizeof to);
    return to;
}
inline int64_t real_bits(double x) { return bit_cast<int64_t>(x); }
inline double real_from_bits(int64_t bits) { return bit_cast<double>(bits); }

/// A scalar. For an integer type, `x` saturates.
Value literal(Graph& graph, Type type, double x);
inline Value literal_like(Value like, double x) { return literal(like.graph(), like.type(), x); }
/// An i64 tensor, from an expression over `indices(dims)`.
Value formula(Graph& graph, const Dims& dims, const Expr& value);
/// The coordinate along one axis, with extent 1 on the others.
Value iota(Graph& graph, const Dims& dims, size_t axis);
/// A vector of i64.
Value formula_list(Graph& graph, const std::vector<Expr>& values);

/// `x` read at `at`, which are expressions over `indices(dims)`.
Value view(Value x, const Dims& dims, const Coordinates& at);
Value reshape(Value x, const Dims& dims);
/// Axis k of the result is axis `order[k]` of `x`.
Value transpose(Value x, const Axes& order);
Value move_axis(Value x, size_t from, size_t to);
inline Value swap_last_axes(Value x) { return move_axis(x, x.rank() - 1, x.rank() - 2); }
inline Value channels_last(Value x) { return move_axis(x, 1, x.rank() - 1); }
inline Value channels_first(Value x) { return move_axis(x, x.rank() - 1, 1); }
Value slice(Value x, size_t axis, const Expr& start, const Expr& length, const Expr& step = 1);
/// Inserts axes of extent 1, at these positions of the result.
Value unsqueeze(Value x, const Axes& axes);
Value squeeze(Value x, const Axes& axes);
/// Places a vector on one axis of a tensor of this rank.
Value along(Value vector, size_t axis, size_t rank);
Dims broadcast_dims(const Dims& a, const Dims& b);
Value broadcast(Value x, const Dims& dims);
/// Undoes broadcasting: axes along which a view repeats get extent 1.
Value without_repeats(Value x);
Value concat(const Values& parts, size_t axis);
/// `x` read at `at` where `inside` holds, and the scalar `outside` elsewhere.
Value view_or(Value x, const Dims& dims, const Coordinates& at, const Expr& inside, Value outside);
/// Negative pads crop.
Value pad(Value x, const Dims& before, const Dims& after, Value filler);
/// A view whose coordinates on `axes` are the elements of `positions`, broadcast to `dims`.
Value gather(Value x, const Dims& dims, Coordinates at, const Axes& axes, const Values& positions);
/// The windows of channels-last data: [N, output..., kernel..., C].
Value windows(Value x, const Window& window, const Dims& kernel, const Dims& output, Value filler);

/// Requires that the first axes of `v` have these extents. `name` says what it is.
void require_extents(Value v, const Dims& expected, const std::string& name);

/// If one of these is a transposed tensor, the order of axes that undoes that. Working in that
/// order keeps the data between convolutions channels-last.
std::optional<Axes> memory_order(const Values& values);

} // namespace ov::nvidia_gpu
