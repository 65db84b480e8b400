// Operations that read at positions which a tensor holds.
#include "lowering/table.hpp"

namespace ov::nvidia_gpu {
namespace {

void require_same_batch(const Op& op, size_t batch_axes) {
    require_extents(op[1], part(op[0].dims(), 0, batch_axes), "indices' batch");
}

Value gather_op(const Op& op) {
    const Value x = op[0], positions = op[1];
    const size_t axis = op.axes(2, x.rank()).at(0);
    const int64_t given = op.version() == 1 ? 0 : op.integer("batch_dims");
    const size_t batch = given < 0 ? given + positions.rank() : given;
    require_same_batch(op, batch);
    const Dims picked = part(positions.dims(), batch);
    const Dims dims = join(part(x.dims(), 0, axis), picked, part(x.dims(), axis + 1));
    const Coordinates own = indices(dims);
    const Value spread =
        view(positions, dims, join(part(own, 0, batch), part(own, axis, axis + picked.size())));
    return gather(x, dims, join(part(own, 0, axis), {0}, part(own, axis + picked.size())), {axis},
                  {spread});
}

Value gather_elements(const Op& op) {
    const Value x = op[0], positions = op[1];
    const size_t axis = normal_axis(op.integer("axis"), x.rank());
    for (size_t k = 0; k < x.rank(); ++k)
        if (k != axis)
            op.graph.require(at_least(x.dim(k), positions.dim(k)),
                             "the indices have an extent of {} where the data has {}",
                             {positions.dim(k), x.dim(k)});
    return gather(x, positions.dims(), indices(positions.dims()), {axis}, {positions});
}

Value gather_nd(const Op& op) {
    const Value x = op[0], positions = op[1];
    const size_t batch = op.integer("batch_dims"), depth = op.fixed(positions.dim(-1));
    require_valid(batch + depth <= x.rank(), "the indices name more axes than the data has");
    require_same_batch(op, batch);
    const size_t leading = positions.rank() - 1;
    const Dims dims = join(part(positions.dims(), 0, leading), part(x.dims(), batch + depth));
    const Coordinates own = indices(dims);
    Values columns;
    for (size_t k = 0; k < depth; ++k)
        columns.push_back(view(positions, dims, join(part(own, 0, leading), {Expr(k)})));
    const Value result =
        gather(x, dims, join(part(own, 0, batch), Coordinates(depth), part(own, leading)),
               axis_range(batch, batch + depth), columns);
    // Version 5 merges the batch axes.
    return op.version() == 5 && batch > 1
               ? reshape(result, join({count(part(dims, 0, batch))}, part(dims, batch)))
               : result;
}

const RowGroup rows({
    {"Gather", {1, 7, 8}, gather_op},
    {"GatherElements", {6}, gather_elements},
    {"GatherND", {5, 8}, gather_nd},
});

} // namespace
} // namespace ov::nvidia_gpu
