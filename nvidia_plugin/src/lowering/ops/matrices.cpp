// Matrix products, and Inverse.
#include "lowering/builders/ordering.hpp"
#include "lowering/builders/sample.hpp"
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

Value invert(const Op& op) {
    const Value x = widened(op.flag("adjoint") ? swap_last_axes(op[0]) : op[0]);
    const Expr n = x.dim(-1);
    op.graph.require_equal(x.dim(-2), n, "a matrix of {} by {} is not square");
    const Expr matrices = count(part(x.dims(), 0, x.rank() - 2));
    // From this size, a few matrices are quicker with a launch of many blocks for each column.
    constexpr int64_t smallest_shared = 96, enough_blocks = 256;
    const Expr is_shared = at_least(n, smallest_shared) * less(matrices, enough_blocks / 4);
    const Expr parts = choose(is_shared, min(n, enough_blocks / max(matrices, 1)), 1);
    const int threads = provably_at_least(8, n)                      ? 32
                        : is_shared == 0 && provably_at_least(n, 64) ? 1024
                                                                     : 256;
    CustomCall kernel{"ops/inverse.cuh", text("invert<", threads, ">"),
                      {n, parts},        matrices * parts,
                      threads,           choose(is_shared, n, 1)};
    kernel.scratch_bytes = max(count(x.dims()), 1) * choose(is_shared, 3, 1) * x.type().size();
    return convert(op.graph.add(kernel, {x}, x.type(), x.dims()), op.output_type());
}

/// Rows [..., K], each times the transpose of the one among weights [group, N, K] that it names.
Value routed(Value rows, Value weights, Value groups) {
    rows.graph().require_equal(rows.dim(-1), weights.dim(2), "inner extents {} and {} differ");
    const size_t rank = groups.rank();
    const Dims dims = join(groups.dims(), part(weights.dims(), 1));
    const Value chosen = gather(weights, dims, join({0}, part(indices(dims), rank)), {0},
                                {unsqueeze(groups, {rank, rank + 1})});
    return component(sum(unsqueeze(rows, {rank}) * chosen, {rank + 1}), 0);
}

/// With offsets, each row reads only its own group's weights, and a row past the last gives zeros.
Value grouped_matmul(const Op& op) {
    const Value rows = op[0], weights = convert(op[1], rows.type());
    if (!op.has(2))
        return matmul(rows, weights);

    op.graph.require_equal(op[2].dim(0), weights.dim(0), "there are {} offsets for {} groups");
    const Value group =
        insertion_points(convert(op[2], element::i64), iota(op.graph, {rows.dim(0)}, 0), true);
    return routed(rows, weights, group);
}

/// The rows are [choice or 1, token, K], and each token has chosen some of the experts.
Value gather_matmul(const Op& op) {
    const Value experts = swap_last_axes(op[2]);
    const Value weights =
        reshape(op[1], {op[1].dim(0), op[1].dim(1), count(part(op[1].dims(), 2))});
    const Value product = routed(op[0], convert(weights, op[0].type()), experts);
    const Value bias = op.optional(3);
    return bias ? product + reshape(take(reshape(convert(bias, product.type()),
                                                 part(weights.dims(), 0, 2)),
                                         flat(experts)),
                                    product.dims())
                : product;
}

const RowGroup rows({
    {"GatherMatmul",
     {0},
     gather_matmul,
     "It uses no tensor cores, which suits few tokens for each expert."},
    {"MatMul", {1}, matmul_op},
    {"GroupedMatMul",
     {17},
     grouped_matmul,
     "With offsets it uses no tensor cores, which suits few rows for each group."},
    {"Inverse",
     {14},
     invert,
     "A large matrix takes a launch for each column. A singular one gives infinities or NaN."},
});

} // namespace
} // namespace ov::nvidia_gpu
