// Operations that are a sort, a scan or a search.
#include "lowering/ops/scatter.hpp"
#include "lowering/table.hpp"

namespace ov::nvidia_gpu {
namespace {

Value cum_sum(const Op& op) {
    if (op[0].rank() == 0)
        return op.flag("exclusive") ? literal_like(op[0], 0) : op[0];
    const size_t axis = op.has(1) ? op.axes(1, op[0].rank()).at(0) : 0, last = op[0].rank() - 1;
    const auto directed = [&](Value v) {
        return op.flag("reverse") ? slice(v, last, v.dim(last) - 1, v.dim(last), -1) : v;
    };
    const Value terms = directed(move_axis(op[0], axis, last));
    Value sums = running_sum(terms, terms.type());
    if (op.flag("exclusive"))
        sums =
            pad(sums, join(Dims(last, 0), {1}), join(Dims(last, 0), {-1}), literal_like(sums, 0));
    return move_axis(directed(sums), last, axis);
}

Values top_k(const Op& op) {
    const Value x = op[0];
    const size_t axis = normal_axis(op.integer("axis"), x.rank()), last = x.rank() - 1;
    const Order order = op.choice("mode") == "max" ? Order::Descending : Order::Ascending;
    const Expr asked = op.extents(1).at(0), k = clamp(asked, 0, x.dim(axis));
    Value positions;
    if (asked == 1) {
        positions = slice(first_in_order(x, axis, order), axis, 0, k);
    } else {
        positions = ranking(move_axis(x, axis, last), order, k);
        if (op.choice("sort") == "index")
            positions = sorted_by(positions, positions);
        positions = move_axis(positions, last, axis);
    }
    return {gather(x, positions.dims(), indices(positions.dims()), {axis}, {positions}),
            convert(positions, op.output_type(1))};
}

Value non_zero(const Op& op) {
    const Value mask = flat(test(Scalar::NotEqual, {op[0], literal_like(op[0], 0)}));
    const Value positions = unsqueeze(true_positions(mask, true_count(op, mask)), {0});
    const Dims dims = op[0].rank() == 0 ? Dims{1} : op[0].dims();
    Values coordinates;
    for (size_t k = 0; k < dims.size(); ++k)
        coordinates.push_back(
            map(Scalar::Mod, {positions / formula(op.graph, {}, count(part(dims, k + 1))),
                              formula(op.graph, {}, dims[k])}));
    return convert(concat(coordinates, 0), op.output_type());
}

Values unique(const Op& op) {
    const Value x = op.has(1) && op[0].rank() > 0 ? op[0] : flat(op[0]);
    const size_t axis = op.has(1) ? op.axes(1, x.rank()).at(0) : 0;
    const Value items = move_axis(x, axis, 0);
    const Expr length = items.dim(0);
    const Value matrix = reshape(items, {length, count(part(items.dims(), 1))});
    const Value order = ranking_of_rows(matrix), rank = last_coordinate(order);

    // Equal items now form runs, which start with their first occurrence.
    const Value differs =
        test(Scalar::NotEqual, {take(matrix, order), take(matrix, take(order, rank - 1))});
    const Value starts_run =
        test("$0 == 0 || $1", {rank, component(reduce(Reduce::Max, differs, {1}), 0)});
    const Expr runs = true_count(op, starts_run);
    const Value bounds = true_positions(starts_run, runs + 1), starts = slice(bounds, 0, 0, runs);
    Value first = take(order, starts), counts = slice(bounds, 0, 1, runs) - starts;
    Value run_of_item = scatter(order, 0, order, running_sum(starts_run, element::i64) - 1);
    if (!op.flag("sorted")) {
        const Value by_occurrence = ranking(first);
        first = take(first, by_occurrence);
        counts = take(counts, by_occurrence);
        run_of_item = take(ranking(by_occurrence), run_of_item);
    }
    return {move_axis(take(items, first), 0, axis), convert(first, op.output_type(1)),
            convert(run_of_item, op.output_type(2)), convert(counts, op.output_type(3))};
}

Value bucketize(const Op& op) {
    const Type a = op[0].type(), b = op[1].type();
    const Type common = a == b ? a : a.is_real() || b.is_real() ? element::f64 : element::i64;
    return convert(insertion_points(convert(op[1], common), convert(op[0], common),
                                    !op.flag("with_right_bound")),
                   op.output_type());
}

Value search_sorted(const Op& op) {
    require_extents(op[1], part(op[0].dims(), 0, op[0].rank() - 1), "values");
    return convert(insertion_points(op[0], op[1], op.flag("right_mode")), op.output_type());
}

constexpr auto too_long_to_sort = "fewer than 2³² elements along the axis";

const RowGroup rows({
    {"Bucketize", {3}, bucketize},
    {"CumSum", {3}, cum_sum},
    {"NonZero", {3}, non_zero},
    {"SearchSorted", {15}, search_sorted},
    {"TopK", {1, 3, 11}, top_k, too_long_to_sort},
    {"Unique", {10}, unique, too_long_to_sort},
});

} // namespace
} // namespace ov::nvidia_gpu
