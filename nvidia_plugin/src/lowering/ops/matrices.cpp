// Inverse and GroupedMatMul.
#include "lowering/builders/ordering.hpp"
#include "lowering/builders/sample.hpp"
#include "lowering/table.hpp"

namespace ov::nvidia_gpu {
namespace {

Value invert(const Op& op) {
    const Value x = widened(op.flag("adjoint") ? swap_last_axes(op[0]) : op[0]);
    const Expr n = x.dim(-1);
    op.graph.require_equal(x.dim(-2), n, "a matrix of {} by {} is not square");
    const int threads = provably_at_least(8, n) ? 32 : provably_at_least(n, 64) ? 1024 : 256;
    CustomCall kernel{"ops/inverse.cuh",
                      text("invert<", threads, ">"),
                      {n},
                      count(part(x.dims(), 0, x.rank() - 2)),
                      threads};
    kernel.scratch_bytes = max(count(x.dims()), 1) * x.type().size();
    return convert(op.graph.add(kernel, {x}, x.type(), x.dims()), op.output_type());
}

/// With offsets, each row reads only its own group's weights, and a row past the last gives zeros.
Value grouped_matmul(const Op& op) {
    const Value rows = op[0], weights = convert(op[1], rows.type());
    if (!op.has(2))
        return matmul(rows, weights);
    op.graph.require_equal(rows.dim(1), weights.dim(2), "inner extents {} and {} differ");
    op.graph.require_equal(op[2].dim(0), weights.dim(0), "there are {} offsets for {} groups");
    const Value group =
        insertion_points(convert(op[2], element::i64), iota(op.graph, {rows.dim(0)}, 0), true);
    const Dims dims{rows.dim(0), weights.dim(1), rows.dim(1)};
    const Value chosen = gather(weights, dims, indices(dims), {0}, {unsqueeze(group, {1, 2})});
    return squeeze(sum(unsqueeze(rows, {1}) * chosen, {2}), {2});
}

const RowGroup rows({
    {"GroupedMatMul",
     {17},
     grouped_matmul,
     "With offsets it uses no tensor cores, which suits few rows for each group."},
    {"Inverse",
     {14},
     invert,
     "One block inverts each matrix, so a large one is slow. A singular one gives infinities or "
     "NaN."},
});

} // namespace
} // namespace ov::nvidia_gpu
