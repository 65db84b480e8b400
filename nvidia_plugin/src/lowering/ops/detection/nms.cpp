// The operations that are non-maximum suppression and nothing else.
#include "lowering/ops/detection/suppression.hpp"
#include "lowering/table.hpp"

namespace ov::nvidia_gpu {
namespace {

/// The boxes of input 0, which all classes share.
Value shared_boxes(const Op& op, int64_t coordinates) {
    return reshape(as_f32(op[0]), {op[0].dim(0), 1, op[0].dim(1), coordinates});
}

Value optional_number(const Op& op, size_t k) {
    return op.has(k) ? as_f32(reshape(op[k], {})) : number(op, 0);
}

/// For the operations whose limits are inputs.
Suppression suppression_from_inputs(const Op& op, const char* box_kind) {
    const Value most = op.has(2) ? convert(op[2], element::i64) : formula(op.graph, {}, 0);
    return {box_kind,
            optional_number(op, 4),
            optional_number(op, 3),
            -1,
            clamp(op.symbolic(most).at(0), 0, INT32_MAX),
            optional_number(op, 5)};
}

Value index_triples(const Op& op, const Detections& list) {
    return as_columns({list.image, list.label, list.box}, op.output_type());
}

Values selected_triples(const Op& op, const Detections& kept) {
    Detections list = kept.packed(op);
    if (op.flag("sort_result_descending"))
        list = list.sorted_by(list.score, Order::Descending);
    return {index_triples(op, list),
            as_columns({list.image, list.label, list.score}, op.output_type(1)),
            convert(formula(op.graph, {1}, list.score.dim(0)), op.output_type(2))};
}

/// Before version 5, the result has a fixed length and ends in -1.
Value padded_triples(const Op& op, const Detections& kept, const Expr& most) {
    const Expr length =
        op.version() == 4 ? count(kept.score.dims()) : min(op[0].dim(1), most * op[1].dim(1));
    Detections list = kept.flattened();
    if (op.flag("sort_result_descending"))
        list = list.sorted_by(list.score, Order::Descending);
    list = list.packed(length);
    return list.filled(index_triples(op, list), -1);
}

Values non_max_suppression(const Op& op) {
    const Value given = shared_boxes(op, 4), a = first_pair(given), b = second_pair(given);
    const Value boxes = op.choice("box_encoding") == "center"
                            ? boxes_around(a, b)
                            : side_by_side({minimum(a, b), maximum(a, b)});
    Suppression how = suppression_from_inputs(op, "RealBox");
    // From version 9, soft suppression drops a box only for its score.
    if (op.version() == 9)
        how.overlap_limit = map("$0 > 0 ? infinity() : $1", {how.softness, how.overlap_limit});
    const Detections kept = suppress(boxes, as_f32(op[1]), how);
    return op.version() < 5 ? Values{padded_triples(op, kept, *how.most)}
                            : selected_triples(op, kept);
}

Values nms_rotated(const Op& op) {
    Value boxes = shared_boxes(op, 5);
    if (!op.flag("clockwise"))
        boxes = side_by_side({slice(boxes, 3, 0, 4), slice(boxes, 3, 4, 1) * -1.0});
    return selected_triples(
        op, suppress(boxes, as_f32(op[1]), suppression_from_inputs(op, "RotatedBox")));
}

/// The results of MulticlassNms and MatrixNms.
Values scored_boxes(const Op& op, const Detections& kept, Value boxes) {
    const auto times = [&](Value v, const Expr& n) { return v * formula(op.graph, {}, n); };
    const Expr classes = kept.score.dim(1);
    const Detections best = kept.best_per_image(op.integer("keep_top_k"));
    const Value counts = component(sum(convert(best.found(), op.output_type(2)), {1}), 0);
    Detections list = best.packed(op);
    const std::string order = op.choice("sort_result_type");
    const bool across = op.flag("sort_result_across_batch");
    if (order == "classid")
        list = list.sorted_by(across ? list.label : times(list.image, classes) + list.label,
                              Order::Ascending);
    else if (order == "score" && across)
        list = list.sorted_by(list.score, Order::Descending);
    const Value index = op[1].rank() == 2 ? times(list.box, classes) + list.label
                                          : times(list.image, boxes.dim(2)) + list.box;
    const Value rows =
        side_by_side({as_columns({list.label, list.score}), list.coordinates(boxes)});
    return {convert(rows, op.output_type()), as_columns({index}, op.output_type(1)), counts};
}

Values multiclass_nms(const Op& op) {
    Value boxes = shared_boxes(op, 4), scores = as_f32(op[1]);
    if (scores.rank() == 2) {
        // Each class has its own boxes, and input 2 says how many of them each image has.
        boxes = move_axis(boxes, 1, 0);
        const Value ends = running_sum(op[2], element::i64);
        const Value owner = insertion_points(ends, iota(op.graph, {scores.dim(1)}, 0), true);
        scores =
            scores_where(test(Scalar::Equal, {owner, along(last_coordinate(ends), 0, 3)}), scores);
    }
    Suppression how{op.flag("normalized") ? "RealBox" : "ReachingPixelBox",
                    number(op, just_below(op.real("score_threshold"))),
                    number(op, op.real("iou_threshold")), op.integer("nms_top_k")};
    how.eta = op.real("nms_eta");
    if (const int64_t keep = op.integer("keep_top_k"); keep >= 0)
        how.most = keep;
    return scored_boxes(
        op, suppress(boxes, without_class(scores, op.integer("background_class")), how), boxes);
}

Values matrix_nms(const Op& op) {
    const Value boxes = shared_boxes(op, 4);
    require_a_box_for_each_score(boxes, op[1]);
    Detections best =
        best_per_class(without_class(as_f32(op[1]), op.integer("background_class")),
                       number(op, op.real("score_threshold")), op.integer("nms_top_k"));
    const Expr total = count(best.score.dims());
    CustomCall kernel{"ops/suppression.cuh",
                      text("decay_scores<", op.flag("normalized") ? "RealBox" : "PixelBox", ", ",
                           op.choice("decay_function") == "gaussian", ">"),
                      {best.score.dim(2), total},
                      ceil_div(total, flat_block)};
    kernel.passes = 2;
    kernel.scratch_bytes = (total + 1) * int64_t(sizeof(float));
    const Value decayed = op.graph.add(
        kernel, {best.coordinates(boxes), best.score, number(op, op.real("gaussian_sigma"))},
        element::f32, best.score.dims());
    best.score = scores_above(number(op, op.real("post_threshold")), decayed);
    return scored_boxes(op, best, boxes);
}

const RowGroup rows({
    {"MatrixNms", {8}, matrix_nms},
    {"MulticlassNms", {8, 9}, multiclass_nms},
    {"NMSRotated", {13}, nms_rotated},
    {"NonMaxSuppression", {1, 3, 4, 5, 9}, non_max_suppression},
});

} // namespace
} // namespace ov::nvidia_gpu
