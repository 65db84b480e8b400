#include "lowering/ops/detection/suppression.hpp"

namespace ov::nvidia_gpu {
namespace {

/// From boxes and their scores as [image, class, rank].
Detections by_class(Value box, Value score) {
    const Coordinates own = indices(score.dims());
    return {formula(score.graph(), score.dims(), own[0]),
            formula(score.graph(), score.dims(), own[1]), broadcast(box, score.dims()), score};
}

Detections suppress_all(Value boxes, Value scores, const Suppression& how) {
    constexpr int64_t contender_bytes = 12;
    Graph& graph = scores.graph();
    const Expr classes = scores.dim(1), length = scores.dim(2);
    graph.require(at_least(INT32_MAX, length), "{} boxes are too many", {length});
    // A row is one block, so a few long ones need the largest blocks to keep the GPU busy.
    const bool few_and_long =
        provably_at_least(16, scores.dim(0) * classes) && !provably_at_least(2048, length);
    const int threads = few_and_long ? 1024 : 256;
    const Expr most = clamp(how.most.value_or(length), 0, length);
    const Value settings = as_columns({how.score_floor, how.overlap_limit,
                                       how.softness ? how.softness : literal_like(scores, 0),
                                       literal_like(scores, how.eta)});
    CustomCall kernel{"ops/suppression.cuh",
                      text("suppress_greedily<", how.box_kind, ", ", threads, ">"),
                      {classes, length, most, at_least(boxes.dim(0), 2) * boxes.dim(1) * length,
                       at_least(boxes.dim(1), 2) * length},
                      scores.dim(0) * classes,
                      threads};
    kernel.scratch_bytes = (count(scores.dims()) + 1) * contender_bytes;
    const Value chosen = graph.add(kernel, {boxes, scores, settings}, element::i32,
                                   {scores.dim(0), classes, most, 2});
    return by_class(convert(component(chosen, 0), element::i64),
                    map("__int_as_float($0)", {component(chosen, 1)}, element::f32));
}

} // namespace

Value without_class(Value scores, int64_t dropped) {
    if (dropped < 0)
        return scores;
    const Value label = iota(scores.graph(), scores.dims(), 1);
    return scores_where(test(Scalar::NotEqual, {label, literal_like(label, dropped)}), scores);
}

Detections Detections::at(Value positions) const {
    const Value inside = test(Scalar::Less, {positions, formula(score.graph(), {}, score.dim(-1))});
    return {take(image, positions), take(label, positions), take(box, positions),
            scores_where(inside, take(score, positions))};
}

Detections Detections::reshaped(const Dims& dims) const {
    return {reshape(image, dims), reshape(label, dims), reshape(box, dims), reshape(score, dims)};
}

Detections Detections::best_per_image(int64_t limit) const {
    const Expr length = count(part(score.dims(), 1));
    const Detections rows = reshaped({score.dim(0), length});
    return rows.at(ranking(rows.score, Order::Descending, limited(length, limit)));
}

Detections Detections::packed(const Expr& length) const {
    return flattened().at(true_positions(flat(found()), length));
}

Value Detections::coordinates(Value boxes) const {
    const auto unless_shared = [&](Value position, size_t axis) {
        return as_column(minimum(position, formula(box.graph(), {}, boxes.dim(axis) - 1)));
    };
    const Dims dims = join(box.dims(), {boxes.dim(3)});
    return gather(boxes, dims, {0, 0, 0, indices(dims).back()}, {0, 1, 2},
                  {unless_shared(image, 0), unless_shared(label, 1), as_column(box)});
}

Value Detections::filled(Value fields, double filler) const {
    return select(unsqueeze(found(), axis_range(score.rank(), fields.rank())), fields,
                  literal_like(fields, filler));
}

Detections best_per_class(Value scores, Value floor, int64_t limit) {
    const Value eligible = scores_above(floor, scores);
    const Value order = ranking(eligible, Order::Descending, limited(scores.dim(2), limit));
    return by_class(order, take(eligible, order));
}

void require_a_box_for_each_score(Value boxes, Value scores) {
    Graph& graph = scores.graph();
    graph.require_equal(boxes.dim(2), scores.dim(2), "there are {} boxes and {} scores");
    for (size_t k : {0, 1})
        graph.require(max(equal(boxes.dim(k), 1), equal(boxes.dim(k), scores.dim(k))),
                      "the boxes have an extent of {} where the scores have {}",
                      {boxes.dim(k), scores.dim(k)});
}

Detections suppress(Value boxes, Value scores, const Suppression& how) {
    require_a_box_for_each_score(boxes, scores);
    if (limited(scores.dim(2), how.contenders) == scores.dim(2))
        return suppress_all(boxes, scores, how);
    const Detections best = best_per_class(scores, how.score_floor, how.contenders);
    Detections kept = suppress_all(best.coordinates(boxes), best.score, how);
    kept.box = take(best.box, kept.box);
    return kept;
}

} // namespace ov::nvidia_gpu
