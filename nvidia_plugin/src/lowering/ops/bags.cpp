// Operations over bags and segments of rows. Each is a scatter onto what an empty one gives.
#include "lowering/ops/scatter.hpp"
#include "lowering/table.hpp"

namespace ov::nvidia_gpu {
namespace {

/// The rows of the table that input 1 names, times the weights if there is an input for them.
Value weighted_rows(const Op& op, size_t weights) {
    const Value rows = reshape(take(op[0], flat(op[1])), join(op[1].dims(), part(op[0].dims(), 1)));
    return op.has(weights) ? rows * unsqueeze(op[weights], axis_range(op[1].rank(), rows.rank()))
                           : rows;
}

/// Bags that hold the table's default row, or zeros without one or for an index of -1.
Value empty_bags(const Op& op, size_t default_index, const Expr& bags) {
    Value row = literal_like(op[0], 0);
    if (op.has(default_index)) {
        const Value index = flat(op[default_index]);
        row = select(test("$0 < 0", {index}), row, take(op[0], index));
    }
    return broadcast(row, join({bags}, part(op[0].dims(), 1)));
}

std::string bag_reduction(const Op& op) {
    return op.has_attribute("reduction") ? op.choice("reduction") : "sum";
}

Value bags_by_offsets(const Op& op) {
    const Value bag =
        insertion_points(convert(op[2], element::i64), last_coordinate(op[1]), true) - 1;
    return scatter(empty_bags(op, 3, op[2].dim(0)), 0, bag, weighted_rows(op, 4),
                   {bag_reduction(op), false});
}

Value packed_bags(const Op& op) {
    const Value rows = weighted_rows(op, 2);
    return squeeze(bag_reduction(op) == "mean" ? mean(rows, {1}) : sum(rows, {1}), {1});
}

Value segments_sum(const Op& op) {
    return scatter(empty_bags(op, 4, op.extents(3).at(0)), 0, op[2], weighted_rows(op, 5),
                   {"sum", false});
}

double lowest_finite(Type type) {
    if (type == element::f16)
        return std::numeric_limits<ov::float16>::lowest();
    if (type == element::bf16)
        return std::numeric_limits<ov::bfloat16>::lowest();
    return type == element::f32 ? std::numeric_limits<float>::lowest()
                                : std::numeric_limits<double>::lowest();
}

Value segment_max(const Op& op) {
    const Value x = op[0], ids = convert(op[1], element::i64);
    const Expr segments =
        op.has(2)
            ? op.extents(2).at(0)
            : op.symbolic(maximum(reduce(Reduce::Max, ids, {0}), literal_like(ids, -1))).at(0) + 1;
    const Value empty =
        literal_like(x, op.choice("fill_mode") == "zero" ? 0 : lowest_finite(x.type()));
    return scatter(broadcast(empty, join({max(segments, 0)}, part(x.dims(), 1))), 0, ids, x,
                   {"max", false});
}

Values fill_empty_rows(const Op& op) {
    const Value values = op[0], places = op[2];
    const auto truth = [&](bool x, const Expr& n) {
        return broadcast(literal(op.graph, element::boolean, x), {n});
    };
    const Value empty = scatter(truth(true, op.extents(1).at(0)), 0, component(places, 0),
                                truth(false, places.dim(0)));
    const Expr added = true_count(op, empty);
    const Value added_rows = as_column(convert(true_positions(empty, added), places.type()));
    const Value all_places =
        concat({places, pad(added_rows, {0, 0}, {0, 1}, literal_like(places, 0))}, 0);
    const Value order = ranking_of_rows(all_places);
    return {convert(take(all_places, order), op.output_type()),
            take(pad(values, {0}, {added}, reshape(op[3], {})), order), empty};
}

const RowGroup rows({
    {"EmbeddingBagOffsets", {15}, bags_by_offsets},
    {"EmbeddingBagOffsetsSum", {3}, bags_by_offsets},
    {"EmbeddingBagPacked", {15}, packed_bags},
    {"EmbeddingBagPackedSum", {3}, packed_bags},
    {"EmbeddingSegmentsSum", {3}, segments_sum},
    {"SegmentMax", {16}, segment_max},
    {"SparseFillEmptyRows", {16}, fill_empty_rows},
});

} // namespace
} // namespace ov::nvidia_gpu
