#include "lowering/ops/scatter.hpp"

#include "lowering/builders/slices.hpp"
#include "lowering/table.hpp"

namespace ov::nvidia_gpu {
namespace {

/// The structs of kernels/ops/scatter.cuh.
const std::map<std::string, const char*> combiners{{"sum", "Sum"},      {"sub", "Difference"},
                                                   {"prod", "Product"}, {"min", "Min"},
                                                   {"max", "Max"},      {"mean", "Mean"}};

void require_shape(Value updates, const Dims& expected) {
    require_valid(updates.rank() == expected.size(), "the updates have rank ", updates.rank(),
                  " instead of ", expected.size());
    require_extents(updates, expected, "updates");
}

/// `target` where `position` lies in [0, extent), and -1 elsewhere.
Value if_within(Value position, const Expr& extent, Value target) {
    const Value inside =
        test(Scalar::LogicalAnd,
             {test(Scalar::GreaterEqual, {position, literal_like(position, 0)}),
              test(Scalar::Less, {position, formula(position.graph(), {}, extent)})});
    return select(inside, target, literal_like(target, -1));
}

/// A negative index counts from the end.
Value from_start(Value index, const Expr& extent) {
    const Value wide = convert(index, element::i64);
    if (!index.type().is_signed())
        return wide;
    return select(test(Scalar::Less, {wide, literal_like(wide, 0)}),
                  wide + formula(index.graph(), {}, extent), wide);
}

Combination combination(const Op& op) {
    if (!op.has_attribute("reduction"))
        return {};
    return {op.choice("reduction"), !op.has_attribute("use_init_val") || op.flag("use_init_val")};
}

Value scatter_update(const Op& op) {
    const size_t axis = op.axes(3, op[0].rank()).at(0);
    return scatter(op[0], axis, from_start(op[1], op[0].dim(axis)), op[2]);
}

Value scatter_elements_update(const Op& op) {
    const Value data = op[0];
    const size_t axis = op.axes(3, data.rank()).at(0);
    const Dims& dims = op[1].dims();
    for (size_t k = 0; k < data.rank(); ++k)
        op.graph.require(k == axis ? 1 : at_least(data.dim(k), dims.at(k)),
                         "indices of extent {} do not fit data of extent {}",
                         {dims.at(k), data.dim(k)});
    Coordinates line = indices(dims);
    line[axis] = 0;
    const Value position = from_start(op[1], data.dim(axis));
    const Value target = formula(op.graph, dims, flatten(line, data.dims())) +
                         position * formula(op.graph, {}, count(part(data.dims(), axis + 1)));
    return reshape(
        scatter(flat(data), 0, if_within(position, data.dim(axis), target), op[2], combination(op)),
        data.dims());
}

Value scatter_nd_update(const Op& op) {
    const Value data = op[0];
    const size_t depth = op.fixed(op[1].dim(-1));
    require_valid(depth <= data.rank(), "the indices name more axes than the data has");
    // Once a target is negative, it stays so through the later axes.
    Value target = formula(op.graph, part(op[1].dims(), 0, op[1].rank() - 1), 0);
    for (size_t k = 0; k < depth; ++k) {
        const Value position = from_start(component(op[1], k), data.dim(k));
        target = if_within(position, data.dim(k),
                           target * formula(op.graph, {}, data.dim(k)) + position);
    }
    const Dims slices = join({count(part(data.dims(), 0, depth))}, part(data.dims(), depth));
    // One number may come as a vector.
    const bool single = target.rank() == 0 && depth == data.rank();
    return reshape(scatter(reshape(data, slices), 0, target, single ? reshape(op[2], {}) : op[2],
                           combination(op)),
                   data.dims());
}

Value slice_scatter(const Op& op) {
    const Value data = op[0];
    const auto starts = op.symbolic(2), stops = op.symbolic(3), steps = op.symbolic(4);
    const Axes axes = op.has(5) ? op.axes(5, data.rank()) : axis_range(0, starts.size());
    const Coordinates own = indices(data.dims());
    Coordinates at = own;
    Dims sliced = data.dims();
    Expr inside = 1;
    for (size_t k = 0; k < axes.size(); ++k) {
        const size_t axis = axes[k];
        const SliceRange range =
            resolve_slice(op.graph, data.dim(axis), starts.at(k), stops.at(k), steps.at(k));
        const Expr direction = 1 - 2 * less(steps[k], 0);
        const Expr stride = clamp(steps[k] * direction, 1, max(data.dim(axis), 1));
        const Expr distance = (own[axis] - range.start) * direction;
        at[axis] = max(distance, 0) / stride;
        inside = inside * equal(at[axis] * stride, distance) * less(at[axis], range.length);
        sliced[axis] = range.length;
    }
    require_shape(op[1], sliced);
    return op.graph.add(Piecewise{{inside}, {at, own}}, {op[1], data}, data.type(), data.dims());
}

constexpr auto too_many_updates = "fewer than 2³² indices";

const RowGroup rows({
    {"ScatterElementsUpdate", {3, 12}, scatter_elements_update, too_many_updates},
    {"ScatterNDUpdate", {4, 15}, scatter_nd_update, too_many_updates},
    {"ScatterUpdate", {3}, scatter_update, too_many_updates},
    {"SliceScatter", {15}, slice_scatter},
});

} // namespace

Value scatter(Value data, size_t axis, Value targets, Value updates, const Combination& how) {
    Graph& graph = data.graph();
    const Dims before = part(data.dims(), 0, axis), after = part(data.dims(), axis + 1);
    require_shape(updates, join(before, targets.dims(), after));
    const Expr slots = data.dim(axis), total = count(targets.dims());
    updates = reshape(updates, join(before, {total}, after));
    targets = flat(convert(targets, element::i64));

    // A few replacements fuse with their neighbours, and a shape stays shape arithmetic.
    constexpr int64_t most_fused = 8;
    const bool replaces = how.reduction == "none";
    if (total == 0 || (replaces && total.is_constant() && total.constant_term() <= most_fused)) {
        const Value slot = iota(graph, data.dims(), axis);
        for (int64_t k = 0; k < total.constant_term(); ++k)
            data = select(test(Scalar::Equal, {slot, component(targets, k)}),
                          slice(updates, axis, k, 1), data);
        return data;
    }
    graph.require(less(total, UINT32_MAX), "{} indices are too many to scatter", {total});
    targets = if_within(targets, slots, targets);
    CustomCall kernel{"ops/scatter.cuh",
                      "scatter_last",
                      {count(before), slots, total, count(after)},
                      ceil_div(count(updates.dims()), flat_block)};
    kernel.updates = true;
    if (replaces) {
        kernel.passes = 3;
        kernel.scratch_bytes = (slots + 1) * int64_t(sizeof(uint32_t));
        return graph.add(kernel, {data, targets, updates}, data.type(), data.dims());
    }
    kernel.function =
        text("scatter_combined<", combiners.at(how.reduction), ", ", how.with_initial, ">");
    return graph.add(kernel, {data, targets, ranking(targets), updates}, data.type(), data.dims());
}

} // namespace ov::nvidia_gpu
