// Operations that reshape, cut, join and repeat tensors. All become index arithmetic.
#include "lowering/builders/slices.hpp"
#include "lowering/table.hpp"

namespace ov::nvidia_gpu {
namespace {

/// Whether this is an arbitrary number from a tensor, rather than something made of extents.
bool is_arbitrary(const Expr& e) { return e.bounds().low < -0x1p62; }

Value reshape_op(const Op& op) {
    const Value x = op[0];
    Dims dims = op.symbolic(1);
    std::vector<Expr> inferred;
    // A copied extent counts on neither side of the quotient, since it may be 0.
    Dims given = x.dims();
    Expr others = 1;
    for (size_t k = 0; k < dims.size(); ++k) {
        const bool arbitrary = is_arbitrary(dims[k]);
        const bool may_be_special = dims[k].is_constant() || arbitrary;
        const bool may_copy = may_be_special && op.flag("special_zero") && k < x.rank();
        const Expr copied = may_copy ? equal(dims[k], 0) : 0;
        inferred.push_back(may_be_special ? less(dims[k], 0) : 0);
        // One atom for each extent keeps the product of several from multiplying out.
        const auto or_one = [&](const Expr& extent, const Expr& condition) {
            const Expr chosen = choose(condition, 1, extent);
            return arbitrary ? max(chosen, 0) : chosen;
        };
        others = others * or_one(dims[k], inferred[k] + copied);
        if (may_copy) {
            given[k] = or_one(x.dim(k), copied);
            dims[k] = choose(copied, x.dim(k), dims[k]);
        }
    }
    for (size_t k = 0; k < dims.size(); ++k) {
        op.graph.require(at_least(dims[k], -inferred[k]), "{} is not an extent", {dims[k]});
        const bool arbitrary = is_arbitrary(dims[k]);
        dims[k] = choose(inferred[k], count(given) / others, dims[k]);
        if (arbitrary)
            dims[k] = clamp(dims[k], 0, int64_t(largest_extent));
    }
    return reshape(x, dims);
}

Value squeeze_op(const Op& op) {
    const Value x = op[0];
    Axes axes = op.has(1) ? op.axes(1, std::max<size_t>(x.rank(), 1)) : Axes();
    const bool all = axes.empty();
    // An axis that is named but not 1 stays. A dynamic one must be 1, unless the operation says
    // that it may not be, which leaves the rank open.
    const bool open = all || (op.version() == 15 && op.flag("allow_axis_skip"));
    Axes removed;
    for (size_t axis = 0; axis < x.rank(); ++axis)
        if ((all || contains(axes, axis)) &&
            (open ? op.fixed(equal(x.dim(axis), 1)) : x.dim(axis).constant().value_or(1) == 1))
            removed.push_back(axis);
    return squeeze(x, removed);
}

Value unsqueeze_op(const Op& op) {
    return unsqueeze(op[0], op.axes(1, op[0].rank() + op.fixed(count(op[1].dims()))));
}

Value transpose_op(const Op& op) {
    Axes order = op.axes(1, op[0].rank());
    const Axes natural = axis_range(0, op[0].rank());
    if (order.empty())
        order.assign(natural.rbegin(), natural.rend());
    if (!std::is_permutation(order.begin(), order.end(), natural.begin(), natural.end()))
        throw InvalidModel("the order is not a permutation of ", natural.size(), " axes");
    return transpose(op[0], order);
}

Value broadcast_op(const Op& op) {
    const Dims target = op.extents(1);
    const std::string mode = op.choice("mode");
    if (mode == "bidirectional") {
        const Dims dims = broadcast_dims(op[0].dims(), target);
        // The target must fit the result too.
        broadcast(formula(op.graph, target, 0), dims);
        return broadcast(op[0], dims);
    }
    if (mode == "pdpd")
        throw Unsupported("the mode is pdpd");
    if (mode == "numpy")
        return broadcast(op[0], target);
    Dims placed(target.size(), 1);
    const Axes axes = op.axes(2, target.size());
    for (size_t k = 0; k < op[0].rank(); ++k)
        placed[axes.at(k)] = op[0].dim(k);
    return broadcast(reshape(op[0], placed), target);
}

Value tile(const Op& op) {
    Dims repeats = op.extents(1);
    const size_t rank = std::max(repeats.size(), op[0].rank());
    repeats = join(Dims(rank - repeats.size(), 1), repeats);
    const Value x = unsqueeze(op[0], axis_range(0, rank - op[0].rank()));
    Dims dims;
    Coordinates at;
    for (size_t k = 0; k < rank; ++k) {
        dims.push_back(x.dim(k) * repeats[k]);
        at.push_back(Expr::index(k, dims[k]) % x.dim(k));
    }
    return view(x, dims, at);
}

Values split_into(Value x, size_t axis, const Dims& lengths) {
    Values parts;
    Expr start = 0;
    for (const Expr& length : lengths) {
        x.graph().require(at_least(length, 0), "{} is not a length", {length});
        parts.push_back(slice(x, axis, start, length));
        start = start + length;
    }
    x.graph().require_equal(start, x.dim(axis), "the parts cover {} of an extent of {}");
    return parts;
}

Values split(const Op& op) {
    const size_t axis = op.axes(1, op[0].rank()).at(0);
    const int64_t parts = op.integer("num_splits");
    return split_into(op[0], axis, Dims(parts, op[0].dim(axis) / parts));
}

Values variadic_split(const Op& op) {
    const size_t axis = op.axes(1, op[0].rank()).at(0);
    Dims lengths = op.symbolic(2);
    const Expr rest = op[0].dim(axis) - std::accumulate(lengths.begin(), lengths.end(), Expr(1));
    for (Expr& length : lengths)
        if (length.is_constant() || is_arbitrary(length))
            length = choose(equal(length, -1), rest, length);
    return split_into(op[0], axis, lengths);
}

Value slice_op(const Op& op) {
    Value x = op[0];
    const auto starts = op.symbolic(1), stops = op.symbolic(2), steps = op.symbolic(3);
    const Axes axes = op.has(4) ? op.axes(4, x.rank()) : axis_range(0, starts.size());
    for (size_t k = 0; k < axes.size(); ++k)
        x = slice_range(x, axes[k], starts.at(k), stops.at(k), steps.at(k));
    return x;
}

Value strided_slice(const Op& op) {
    Value x = op[0];
    const auto starts = op.symbolic(1), stops = op.symbolic(2);
    const auto steps = op.has(3) ? op.symbolic(3) : Dims(starts.size(), 1);
    const auto masked = [&](const char* mask, size_t k) {
        const std::vector<int64_t> bits = op.integers(mask);
        return k < bits.size() && bits[k] != 0;
    };
    size_t axis = 0;
    for (size_t k = 0; k < starts.size(); ++k) {
        if (masked("ellipsis_mask", k)) {
            axis = x.rank();
            for (size_t later = k + 1; later < starts.size(); ++later)
                axis -= !masked("new_axis_mask", later);
        } else if (masked("new_axis_mask", k)) {
            x = unsqueeze(x, {axis++});
        } else if (masked("shrink_axis_mask", k)) {
            const Expr given = masked("begin_mask", k) ? 0 : starts[k];
            const Expr position = given + less(given, 0) * x.dim(axis);
            op.graph.require(within(position, x.dim(axis)), "index {} is outside an extent of {}",
                             {given, x.dim(axis)});
            x = squeeze(slice(x, axis, position, 1), {axis});
        } else {
            const auto unless = [&](const char* mask, const Expr& bound) {
                return masked(mask, k) ? std::nullopt : std::optional(bound);
            };
            x = slice_range(x, axis++, unless("begin_mask", starts[k]),
                            unless("end_mask", stops.at(k)), steps.at(k));
        }
    }
    return x;
}

Value pad_op(const Op& op) {
    Value x = op[0];
    const Dims before = op.symbolic(1), after = op.symbolic(2);
    const std::string mode = op.choice("pad_mode");
    if (mode == "constant")
        return pad(x, before, after, op.has(3) ? reshape(op[3], {}) : literal_like(x, 0));
    Dims dims;
    Coordinates at;
    for (size_t k = 0; k < x.rank(); ++k) {
        const Expr& extent = x.dim(k);
        dims.push_back(before.at(k) + extent + after.at(k));
        op.graph.require(at_least(dims[k], 0) * max(at_least(extent, 1), equal(dims[k], 0)),
                         "an extent of {} cannot be padded to {}", {extent, dims[k]});
        const Expr position = Expr::index(k, dims[k]) - before[k];
        if (mode == "edge" || within(position, extent) == 1) {
            at.push_back(clamp(position, 0, extent - 1));
            continue;
        }
        // Mirrored copies repeat, with the edge doubled or not.
        const int64_t doubled = mode == "symmetric";
        const Expr period = max(2 * (extent - 1 + doubled), 1);
        const Expr phase = max(position, -position - doubled) % period;
        at.push_back(min(phase, period - doubled - phase));
    }
    return view(x, dims, at);
}

Value range(const Op& op) {
    const Type type = op.output_type();
    const Value start = convert(reshape(op[0], {}), type), step = convert(reshape(op[2], {}), type);
    Expr length;
    if (type.is_real()) {
        const auto exact = [](Value v) { return convert(reshape(v, {}), element::f64); };
        const Value steps = map(Scalar::Ceil, {(exact(op[1]) - exact(start)) / exact(step)});
        length = op.symbolic(convert(steps, element::i64)).at(0);
    } else {
        const auto whole = [&](Value v) { return op.symbolic(convert(v, element::i64)).at(0); };
        const Expr stride = whole(step), direction = at_least(stride, 0) * 2 - 1;
        length = ceil_div((whole(op[1]) - whole(start)) * direction, stride * direction);
    }
    // In 16 bits the count itself would be rounded.
    const Type counter = type.is_real() && type.size() == 2 ? element::f32 : type;
    const Value counts = convert(iota(op.graph, {max(length, 0)}, 0), counter);
    return map(Scalar::Add, {start, counts * convert(step, counter)}, type);
}

const RowGroup rows({
    {"Broadcast", {1, 3}, broadcast_op},
    {"Concat",
     {1},
     [](const Op& op) { return concat(op.inputs, normal_axis(op.integer("axis"), op[0].rank())); }},
    {"Pad", {1, 12}, pad_op},
    {"Range", {1, 4}, range},
    {"Reshape", {1}, reshape_op},
    {"ShapeOf",
     {1, 3},
     [](const Op& op) { return convert(formula_list(op.graph, op[0].dims()), op.output_type()); }},
    {"Slice", {8}, slice_op},
    {"Split", {1}, split},
    {"Squeeze", {1, 15}, squeeze_op},
    {"StridedSlice", {1}, strided_slice},
    {"Tile", {1}, tile},
    {"Transpose", {1}, transpose_op},
    {"Unsqueeze", {1}, unsqueeze_op},
    {"VariadicSplit", {1}, variadic_split},
});

} // namespace
} // namespace ov::nvidia_gpu
