#include "ir/arithmetic.hpp"

#include <cmath>

namespace ov::nvidia_gpu {

Value map(const Map& op, Values operands, Type type) {
    if (type.is_dynamic())
        type = operands.back().type();
    Dims dims;
    for (Value operand : operands)
        dims = broadcast_dims(dims, operand.dims());
    for (Value& operand : operands)
        operand = broadcast(operand, dims);
    Graph& graph = operands[0].graph();
    const auto order = memory_order(operands);
    if (!order)
        return graph.add(op, operands, type, dims);
    for (Value& operand : operands)
        operand = transpose(operand, *order);
    return transpose(graph.add(op, operands, type, pick(dims, *order)), inverse(*order));
}

Value convert(Value x, Type type) {
    if (x.type() == type)
        return x;
    if (const auto* known = x.as<Literal>();
        known && (type == element::f32 || type == element::f64) && x.type() != element::u64)
        return broadcast(literal(x.graph(), type,
                                 x.type().is_real() ? real_from_bits(known->bits) : known->bits),
                         x.dims());
    if (type == element::f16 || type == element::bf16)
        return map(type == element::f16 ? Scalar::RoundToF16 : Scalar::RoundToBf16, {x}, type);
    const bool truncates = x.type().is_real() && type.is_integral_number();
    return map(truncates ? Scalar::ToInteger : Scalar::Convert, {x}, type);
}

Value reduce(Reduce::Kind kind, Value x, Axes axes) {
    remove_where(axes, [&](size_t k) { return x.dim(k) == 1; });
    if (axes.empty())
        return x;
    const Axes order = memory_order({x}).value_or(axis_range(0, x.rank()));
    x = transpose(x, order);
    axes = pick(inverse(order), axes);
    std::sort(axes.begin(), axes.end());
    axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
    Dims dims = x.dims();
    for (size_t axis : axes)
        dims[axis] = 1;
    return transpose(x.graph().add(Reduce{kind, axes}, {x}, x.type(), dims), inverse(order));
}

Value mean(Value x, const Axes& axes) {
    // The count may not fit a narrow type, and neither may the sum.
    const Type wide = x.type().size() >= 4 ? x.type()
                      : x.type().is_real() ? element::f32
                                           : element::i64;
    const Value total = sum(convert(x, wide), axes);
    return map(Scalar::Divide, {total, scalar(x.graph(), wide, count(pick(x.dims(), axes)))},
               x.type());
}

Value softmax(Value x, const Axes& axes) {
    const Value weights = exp(x - reduce(Reduce::Max, x, axes));
    return weights / sum(weights, axes);
}

Value log_softmax(Value x, const Axes& axes) {
    const Value shifted = x - reduce(Reduce::Max, x, axes);
    return shifted - map(Scalar::Log, {sum(exp(shifted), axes)});
}

static Value without_library(Value product) {
    Graph& graph = product.graph();
    for (size_t layer : graph.current_origins)
        graph.layers[layer].has_plain_product = true;
    return plain_form(product);
}

Value matmul(Value a, Value b) {
    Graph& graph = a.graph();
    graph.require_equal(a.dim(-1), b.dim(-1), "inner extents {} and {} differ");
    const Dims b_batch = part(b.dims(), 0, b.rank() - 2);
    const Dims batch = broadcast_dims(part(a.dims(), 0, a.rank() - 2), b_batch);
    a = broadcast(a, join(batch, {a.dim(-2), a.dim(-1)}));
    const Dims matrix{b.dim(-2), b.dim(-1)};
    b = count(b_batch) == 1 ? reshape(b, matrix) : broadcast(b, join(batch, matrix));
    const Value result = graph.add(MatMul{}, {a, b}, a.type(), join(batch, {a.dim(-2), b.dim(-2)}));
    // An outer product is a map, which also keeps products of positions in f32.
    if (a.dim(-1) == 1)
        return plain_form(result);
    return a.type().is_real() ? result : without_library(result);
}

Value convolve(Value x, Value filters, const Convolution& op, const Dims& output) {
    Graph& graph = x.graph();
    const Expr filter_inputs = filters.dim(-1) * op.groups;
    const Expr expected = op.transposed ? filters.dim(0) : filter_inputs;
    graph.require_equal(x.dim(-1), expected, "the data has {} channels and the filters take {}");
    // Tensor cores read four channels at a time, and an image must be copied to this layout anyway.
    if (x.dim(-1) == 3 && op.groups == 1 && !op.transposed) {
        const Dims none(x.rank(), 0), one_channel = join(Dims(x.rank() - 1, 0), {1});
        x = pad(x, none, one_channel, literal_like(x, 0));
        filters = pad(filters, none, one_channel, literal_like(x, 0));
    }
    const Dims dims =
        join({x.dim(0)}, output, Dims{op.transposed ? filter_inputs : filters.dim(0)});
    const Value result = graph.add(op, {x, filters}, x.type(), dims);
    return x.type().is_real() && x.type() != element::f64 ? result : without_library(result);
}

/// Keys or values whose heads repeat in runs, with each head once.
static Value without_repeated_heads(Value x) {
    const int64_t heads = x.dim(1).constant().value_or(1);
    for (int64_t run = heads; x.as<View>() && run > 1; --run) {
        if (heads % run != 0)
            continue;
        const Value distinct = slice(x, 1, 0, heads / run, run);
        Coordinates at = indices(x.dims());
        at[1] = at[1] / run;
        if (view(distinct, x.dims(), at) == x)
            return distinct;
    }
    return x;
}

Value attention(Value query, Value key, Value value, Value mask, const Attention& op) {
    constexpr int64_t most_features = 256;
    for (const Expr& features : {query.dim(-1), value.dim(-1)})
        if (!features.is_constant() || within(features - 1, most_features) != 1)
            return {};
    if (!query.type().is_real() || query.type() == element::f64)
        return {};
    Graph& graph = query.graph();
    graph.require_equal(query.dim(-1), key.dim(-1), "queries have {} features and keys have {}");
    graph.require_equal(key.dim(-2), value.dim(-2), "there are {} keys and {} values");
    Values operands{query, key, value};
    std::vector<Dims> matrices{{query.dim(-2), query.dim(-1)},
                               {key.dim(-2), key.dim(-1)},
                               {value.dim(-2), value.dim(-1)},
                               {query.dim(-2), key.dim(-2)}};
    if (mask)
        operands.push_back(mask);
    Dims batch;
    for (Value v : operands)
        batch = broadcast_dims(batch, part(v.dims(), 0, std::max<size_t>(v.rank(), 2) - 2));
    const Expr heads = batch.size() > 1 ? batch.back() : 1;
    const Expr items = count(batch.size() > 1 ? part(batch, 0, batch.size() - 1) : batch);
    for (size_t k = 0; k < operands.size(); ++k)
        operands[k] = reshape(broadcast(operands[k], join(batch, matrices[k])),
                              join({items, heads}, matrices[k]));
    for (size_t k : {1, 2})
        operands[k] = without_repeated_heads(operands[k]);
    const Value result =
        graph.add(op, operands, query.type(), {items, query.dim(-2), heads, value.dim(-1)});
    return reshape(move_axis(result, 2, 1), join(batch, {query.dim(-2), value.dim(-1)}));
}

} // namespace ov::nvidia_gpu
