// Operations whose results follow from an element's position: rolls, reversals and indicators.
#include "lowering/builders/ordering.hpp"
#include "lowering/table.hpp"

namespace ov::nvidia_gpu {
namespace {

Value one_hot(const Op& op) {
    const size_t axis = normal_axis(op.integer("axis"), op[0].rank() + 1);
    const Expr depth = op.extents(1).at(0);
    Value hot = unsqueeze(convert(op[0], element::i64), {axis});
    if (op.version() == 16 && op.choice("negative_indices_mode") == "normalize")
        hot = map("$0 < 0 ? $0 + $1 : $0", {hot, formula(op.graph, {}, depth)});
    const Value classes = along(iota(op.graph, {depth}, 0), axis, hot.rank());
    return select(test(Scalar::Equal, {hot, classes}), reshape(op[2], {}), reshape(op[3], {}));
}

Value eye(const Op& op) {
    const Dims matrix{op.extents(0).at(0), op.extents(1).at(0)};
    const Value diagonal = iota(op.graph, matrix, 1) - iota(op.graph, matrix, 0);
    const Value chosen = convert(reshape(op[2], {}), element::i64);
    return broadcast(convert(test(Scalar::Equal, {diagonal, chosen}), op.output_type()),
                     join(op.has(3) ? op.extents(3) : Dims(), matrix));
}

Value roll(const Op& op) {
    const Value x = op[0];
    const std::vector<Expr> shifts = op.symbolic(1);
    const Axes axes = op.axes(2, x.rank());
    Coordinates at = indices(x.dims());
    for (size_t k = 0; k < axes.size(); ++k) {
        const Expr period = max(x.dim(axes[k]), 1);
        const Expr shift = shifts.at(shifts.size() == 1 ? 0 : k) % period;
        at[axes[k]] = (at[axes[k]] + period - shift) % period;
    }
    return view(x, x.dims(), at);
}

Value reverse_op(const Op& op) {
    const Value x = op[0];
    const bool by_mask = op.choice("mode") == "mask";
    const std::vector<int64_t> mask = op.constants(1);
    const Axes listed = by_mask ? Axes() : op.axes(1, x.rank());
    Coordinates at = indices(x.dims());
    for (size_t axis = 0; axis < x.rank(); ++axis)
        if (by_mask ? mask.at(axis) : contains(listed, axis))
            at[axis] = x.dim(axis) - 1 - at[axis];
    return view(x, x.dims(), at);
}

Value reverse_sequence(const Op& op) {
    const Value x = op[0];
    const size_t batch = normal_axis(op.integer("batch_axis"), x.rank());
    const size_t axis = normal_axis(op.integer("seq_axis"), x.rank());
    op.graph.require_equal(op[1].dim(0), x.dim(batch), "there are {} lengths for {} sequences");
    const Value lengths = minimum(convert(op[1], element::i64), formula(op.graph, {}, x.dim(axis)));
    const Value source = map("$0 < $1 ? $1 - 1 - $0 : $0",
                             {iota(op.graph, x.dims(), axis), along(lengths, batch, x.rank())});
    return gather(x, x.dims(), indices(x.dims()), {axis}, {source});
}

const RowGroup rows({
    {"Eye", {9}, eye},
    {"OneHot", {1, 16}, one_hot},
    {"Reverse", {1}, reverse_op},
    {"ReverseSequence", {1}, reverse_sequence},
    {"Roll", {7}, roll},
});

} // namespace
} // namespace ov::nvidia_gpu
