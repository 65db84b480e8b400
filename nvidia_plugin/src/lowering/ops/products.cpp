// Matrix products and attention.
#include <cfloat>
#include <cmath>

#include "lowering/table.hpp"

namespace ov::nvidia_gpu {
namespace {

Value matmul_op(const Op& op) {
    Value a = op[0], b = op[1];
    if (a.rank() == 1)
        a = unsqueeze(a, {0});
    else if (op.flag("transpose_a"))
        a = swap_last_axes(a);
    if (b.rank() == 1)
        b = unsqueeze(b, {0});
    else if (!op.flag("transpose_b"))
        b = swap_last_axes(b);
    const Value product = matmul(a, b);
    Axes added;
    if (op[0].rank() == 1)
        added.push_back(product.rank() - 2);
    if (op[1].rank() == 1)
        added.push_back(product.rank() - 1);
    return squeeze(product, added);
}

/// For what the attention kernels do not take. A `sink` is one more score, with no value.
Value spelled_attention(Value query, Value key, Value value, Value mask, Value sink,
                        const Attention& options) {
    Graph& graph = query.graph();
    Value scores = matmul(widened(query) * options.scale, widened(key), {true});
    const Axes keys{scores.rank() - 1};
    if (options.causal) {
        const Dims dims{scores.dim(-2), scores.dim(-1)};
        scores = select(test(Scalar::Less, {iota(graph, dims, 0), iota(graph, dims, 1)}),
                        literal_like(scores, -INFINITY), scores);
    }
    if (mask)
        scores = map(Scalar::Add, {mask, scores});
    const Value peak =
        maximum(reduce(Reduce::Max, scores, keys), sink ? sink : literal_like(scores, -FLT_MAX));
    const Value weights = exp(scores - peak);
    const Value total = sink ? sum(weights, keys) + exp(sink - peak) : sum(weights, keys);
    return matmul(map("$1 == 0 ? 0 : $0 / $1", {weights, total}, value.type()),
                  swap_last_axes(value));
}

Value attention_op(const Op& op) {
    Value query = op[0], mask;
    Attention options{1, op.flag("causal"), true};
    // A scalar stands for no mask, and the causal flag overrides one.
    if (op.has(3) && op[3].rank() != 0 && !options.causal) {
        mask = without_repeats(op[3]);
        if (mask.type() == element::boolean)
            mask = select(mask, literal_like(query, 0), literal_like(query, -INFINITY));
    }
    const Value scale =
        op.has(4) ? reshape(op[4], {}) : 1.0 / sqrt(scalar(op.graph, element::f32, query.dim(-1)));
    if (const auto known = op.host.uniform(scale))
        options.scale = *known;
    else
        query = map(Scalar::Multiply, {scale, query});
    const Value sink = op.has(5) ? widened(op[5]) : Value();
    const Value fused = sink ? Value() : attention(query, op[1], op[2], mask, options);
    return fused ? fused : spelled_attention(query, op[1], op[2], mask, sink, options);
}

const RowGroup rows({
    {"MatMul", {1}, matmul_op},
    {"ScaledDotProductAttention", {13}, attention_op},
});

} // namespace
} // namespace ov::nvidia_gpu
