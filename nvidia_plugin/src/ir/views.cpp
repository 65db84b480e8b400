#include "ir/views.hpp"

#include <cmath>

namespace ov::nvidia_gpu {
namespace {

/// The order of a view that only transposes. Axes of extent 1 fill the gaps in turn.
std::optional<Axes> transposition(Value v) {
    if (!v.as<View>() || v.input(0).rank() != v.rank())
        return std::nullopt;
    const Coordinates& at = v.as<View>()->at;
    const Coordinates own = indices(v.dims());
    Axes order;
    for (size_t axis = 0; axis < v.rank(); ++axis) {
        size_t source = 0;
        while (source < at.size() && (at[source] != own[axis] || contains(order, source) ||
                                      v.input(0).dim(source) != v.dim(axis)))
            ++source;
        if (source == at.size())
            return std::nullopt;
        order.push_back(source);
    }
    return order;
}

/// Neighbours that were split from one tensor become one part again.
Values with_slices_rejoined(const Values& parts, size_t axis) {
    Values joined;
    for (Value v : parts) {
        const auto* before = joined.empty() ? nullptr : joined.back().as<View>();
        if (before && v.as<View>() && joined.back().input(0) == v.input(0)) {
            Dims dims = v.dims();
            dims[axis] = joined.back().dim(axis);
            Coordinates shifted = indices(v.dims());
            shifted[axis] = shifted[axis] + dims[axis];
            if (dims == joined.back().dims() &&
                substitute(before->at, shifted) == v.as<View>()->at) {
                dims[axis] = dims[axis] + v.dim(axis);
                joined.back() = view(v.input(0), dims, substitute(before->at, indices(dims)));
                continue;
            }
        }
        joined.push_back(v);
    }
    return joined;
}

/// A sum of many extents as one atom. Otherwise each later part's coordinates would repeat them
/// all.
Expr sealed_if_long(const Expr& extent) {
    constexpr size_t most_terms = 8;
    return extent.terms().size() > most_terms
               ? Expr(Atom{Atom::Broadcast, {extent}, {0, largest_extent}})
               : extent;
}

} // namespace

Value literal(Graph& graph, Type type, double x) {
    if (type.is_real())
        return graph.add(Literal{real_bits(type == element::f64 ? x : float(x))}, {}, type, {});
    const int digits = type == element::boolean ? 1 : type.bitwidth() - type.is_signed();
    const long double limit = std::ldexp(1.0L, digits);
    const long double whole = std::clamp<long double>(x, type.is_signed() ? -limit : 0, limit - 1);
    return graph.add(Literal{whole < 0 ? int64_t(whole) : int64_t(uint64_t(whole))}, {}, type, {});
}

Value formula(Graph& graph, const Dims& dims, const Expr& value) {
    if (value.is_constant())
        return graph.add(Literal{value.constant_term()}, {}, element::i64, dims);
    return graph.add(Formula{value}, {}, element::i64, dims);
}

Value iota(Graph& graph, const Dims& dims, size_t axis) {
    Dims own(dims.size(), 1);
    own[axis] = dims[axis];
    return formula(graph, own, Expr::index(axis, dims[axis]));
}

Value formula_list(Graph& graph, const std::vector<Expr>& values) {
    if (values.empty())
        return formula(graph, {0}, 0);
    return concat(each(values, [&](const Expr& e) { return formula(graph, {1}, e); }), 0);
}

Value view(Value x, const Dims& dims, const Coordinates& at) {
    Graph& graph = x.graph();
    if (dims == x.dims() && at == indices(dims))
        return x;
    if (x.as<Literal>())
        return graph.add(x->op, {}, x.type(), dims);
    if (const auto* known = x.as<Formula>())
        return formula(graph, dims, substitute(known->value, at));
    if (const auto* inner = x.as<View>()) {
        const Coordinates composed = each(substitute(inner->at, at), recombine);
        if (is_too_intricate(composed))
            return graph.add(View{at}, {graph.add(Store{x.type()}, {x}, x.type(), x.dims())},
                             x.type(), dims);
        const Value result = view(x.input(0), dims, composed);
        if (result.as<View>())
            result->origins.insert(x->origins.begin(), x->origins.end());
        return result;
    }
    return graph.add(View{at}, {x}, x.type(), dims);
}

Value reshape(Value x, const Dims& dims) {
    const Dims& from = x.dims();
    x.graph().require_equal(count(from), count(dims), "{} elements cannot be reshaped to {}");
    // Runs of axes with equal products map to each other, which keeps the coordinates simple.
    const Coordinates own = indices(dims);
    Coordinates at;
    size_t done = 0;
    for (size_t end = 1; end <= dims.size(); ++end) {
        const Dims run = part(dims, done, end);
        for (size_t stop = at.size(); stop <= from.size(); ++stop) {
            const Dims source = part(from, at.size(), stop);
            if (count(source) == count(run)) {
                at = join(at, unflatten(flatten(part(own, done, end), run), source));
                done = end;
                break;
            }
        }
    }
    const Expr rest = flatten(part(own, done), part(dims, done));
    return view(x, dims, join(at, unflatten(rest, part(from, at.size()))));
}

Value transpose(Value x, const Axes& order) {
    const Dims dims = pick(x.dims(), order);
    return view(x, dims, pick(indices(dims), inverse(order)));
}

Value move_axis(Value x, size_t from, size_t to) {
    Axes order = axis_range(0, x.rank());
    order.erase(order.begin() + from);
    order.insert(order.begin() + to, from);
    return transpose(x, order);
}

Value slice(Value x, size_t axis, const Expr& start, const Expr& length, const Expr& step) {
    Dims dims = x.dims();
    dims.at(axis) = length;
    Coordinates at = indices(dims);
    at[axis] = start + at[axis] * step;
    return view(x, dims, at);
}

Value unsqueeze(Value x, const Axes& axes) {
    Dims dims;
    Coordinates at;
    for (size_t axis = 0; axis < x.rank() + axes.size(); ++axis) {
        dims.push_back(contains(axes, axis) ? 1 : x.dim(at.size()));
        if (!contains(axes, axis))
            at.push_back(Expr::index(axis, dims.back()));
    }
    return view(x, dims, at);
}

Value squeeze(Value x, const Axes& axes) {
    Dims dims;
    Coordinates at(x.rank());
    for (size_t axis = 0; axis < x.rank(); ++axis)
        if (contains(axes, axis)) {
            x.graph().require_equal(x.dim(axis), 1, "an axis of extent {} cannot be squeezed");
        } else {
            at[axis] = Expr::index(dims.size(), x.dim(axis));
            dims.push_back(x.dim(axis));
        }
    return view(x, dims, at);
}

Value along(Value vector, size_t axis, size_t rank) {
    Dims dims(rank, 1);
    dims.at(axis) = count(vector.dims());
    return reshape(vector, dims);
}

Dims broadcast_dims(const Dims& a, const Dims& b) {
    if (a.size() < b.size())
        return broadcast_dims(b, a);
    Dims dims = a;
    for (size_t k = 0, axis = a.size() - b.size(); k < b.size(); ++k, ++axis)
        dims[axis] = broadcast_extent(a[axis], b[k]);
    return dims;
}

Value broadcast(Value x, const Dims& dims) {
    require_valid(x.rank() <= dims.size(), "rank ", x.rank(), " does not broadcast to rank ",
                  dims.size());
    Coordinates at = part(indices(dims), dims.size() - x.rank());
    for (size_t k = 0; k < x.rank(); ++k) {
        const Expr &from = x.dim(k), &to = dims[dims.size() - x.rank() + k];
        if (from == to)
            continue;
        x.graph().require(max(equal(from, to), equal(from, 1)),
                          "an axis of extent {} does not broadcast to {}", {from, to});
        // A dynamic extent may turn out to be 1, and then its coordinate stays at 0.
        at[k] = at[k] * at_least(from, 2);
    }
    return view(x, dims, at);
}

Value without_repeats(Value x) {
    const auto* op = x.as<View>();
    if (!op)
        return x.as<Literal>() ? view(x, Dims(x.rank(), 1), Coordinates(x.rank())) : x;
    Dims dims = x.dims();
    for (size_t axis = 0; axis < dims.size(); ++axis)
        if (!uses_index(op->at, axis))
            dims[axis] = 1;
    return view(x.input(0), dims, op->at);
}

Value concat(const Values& all_parts, size_t axis) {
    Values parts = those(all_parts, [&](Value v) { return v.dim(axis) != 0; });
    if (parts.size() < 2)
        return parts.empty() ? all_parts.at(0) : parts[0];
    Graph& graph = parts[0].graph();
    // A kernel tests the parts in turn and takes a pointer to each, so long lists become a tree.
    constexpr size_t most_parts = 32;
    if (parts.size() > most_parts) {
        Values groups;
        for (size_t k = 0; k < parts.size(); k += most_parts)
            groups.push_back(concat(part(parts, k, k + most_parts), axis));
        return concat(groups, axis);
    }
    const Axes order = memory_order(parts).value_or(axis_range(0, parts[0].rank()));
    axis = inverse(order)[axis];
    Dims dims = pick(parts[0].dims(), order);
    dims[axis] = 0;
    for (Value& v : parts) {
        v = transpose(v, order);
        dims[axis] = dims[axis] + v.dim(axis);
        for (size_t k = 0; k < dims.size(); ++k) {
            if (k == axis)
                continue;
            graph.require_equal(dims[k], v.dim(k), "extents {} and {} cannot be concatenated");
            if (v.dim(k).is_constant())
                dims[k] = v.dim(k);
        }
    }
    dims[axis] = sealed_if_long(dims[axis]);
    parts = with_slices_rejoined(parts, axis);
    if (parts.size() == 1)
        return transpose(parts[0], inverse(order));
    Piecewise pieces;
    Coordinates at = indices(dims);
    for (Value v : parts) {
        pieces.at.push_back(at);
        pieces.conditions.push_back(less(at[axis], v.dim(axis)));
        at[axis] = at[axis] - v.dim(axis);
    }
    pieces.conditions.pop_back();
    return transpose(graph.add(pieces, parts, parts[0].type(), dims), inverse(order));
}

Value view_or(Value x, const Dims& dims, const Coordinates& at, const Expr& inside, Value outside) {
    if (inside == 1)
        return view(x, dims, at);
    const Piecewise pieces{{inside}, {at, Coordinates(outside.rank())}};
    return x.graph().add(pieces, {x, outside}, x.type(), dims);
}

Value pad(Value x, const Dims& before, const Dims& after, Value filler) {
    Dims dims;
    Coordinates at;
    Expr inside = 1;
    for (size_t k = 0; k < x.rank(); ++k) {
        dims.push_back(before.at(k) + x.dim(k) + after.at(k));
        x.graph().require(at_least(dims[k], 0), "the pads leave an extent of {}", {dims[k]});
        at.push_back(Expr::index(k, dims[k]) - before[k]);
        inside = inside * within(at[k], x.dim(k));
    }
    return view_or(x, dims, at, inside, filler);
}

Value gather(Value x, const Dims& dims, Coordinates at, const Axes& axes, const Values& positions) {
    Values inputs{x};
    Axes looked_up;
    for (size_t k = 0; k < axes.size(); ++k) {
        const Expr& extent = x.dim(axes[k]);
        if (extent == 0)
            return broadcast(literal_like(x, 0), dims);
        if (const auto* fixed = positions[k].as<Literal>()) {
            const Expr position = fixed->bits < 0 ? extent + fixed->bits : fixed->bits;
            if (within(position, extent) == 1) {
                at[axes[k]] = position;
                continue;
            }
        }
        at[axes[k]] = 0;
        looked_up.push_back(axes[k]);
        inputs.push_back(broadcast(positions[k], dims));
    }
    if (looked_up.empty())
        return view(x, dims, at);
    return x.graph().add(Gather{at, looked_up}, inputs, x.type(), dims);
}

Value windows(Value x, const Window& window, const Dims& kernel, const Dims& output, Value filler) {
    const Dims dims = join({x.dim(0)}, output, kernel, Dims{x.dim(-1)});
    const Coordinates own = indices(dims);
    Coordinates at{own[0]};
    Expr inside = 1;
    for (size_t k = 0; k < kernel.size(); ++k) {
        at.push_back(own[1 + k] * window.strides[k] +
                     own[1 + kernel.size() + k] * window.dilations[k] - window.pads_begin[k]);
        inside = inside * within(at.back(), x.dim(1 + k));
    }
    at.push_back(own.back());
    return view_or(x, dims, at, inside, filler);
}

void require_extents(Value v, const Dims& expected, const std::string& name) {
    for (size_t k = 0; k < expected.size(); ++k)
        v.graph().require_equal(v.dim(k), expected[k],
                                "an extent of the " + name + " is {} and not {}");
}

std::optional<Axes> memory_order(const Values& values) {
    for (Value v : values)
        if (const auto order = transposition(v); order && !v->constant)
            return inverse(*order);
    return std::nullopt;
}

} // namespace ov::nvidia_gpu
