// The last layers of detectors, which decode boxes and keep the best of each image.
#include "lowering/ops/detection/suppression.hpp"
#include "lowering/table.hpp"

namespace ov::nvidia_gpu {
namespace {

/// From [image, prior * class * 4] to [image, class or 1, prior, 4].
Value box_offsets(const Op& op, size_t k, const Expr& priors, const Expr& classes) {
    const Dims dims{op[0].dim(0), priors, op.flag("share_location") ? 1 : classes, 4};
    return move_axis(reshape(as_f32(op[k]), dims), 2, 1);
}

Value ssd_boxes(const Op& op, const Expr& priors, const Expr& classes) {
    const Value given = as_f32(op[2]);
    const int64_t skipped = !op.flag("normalized");
    const Expr images = given.dim(0);
    Value boxes = reshape(slice(given, 1, 0, 1), {images, 1, priors, 4 + skipped});
    boxes = slice(boxes, 3, skipped, 4);
    const auto decode = [&](size_t k) {
        if (!op.flag("normalized"))
            boxes = boxes / both_corners(as_columns({number(op, op.integer("input_width")),
                                                     number(op, op.integer("input_height"))}));
        Value offsets = box_offsets(op, k, priors, classes);
        if (!op.flag("variance_encoded_in_target"))
            offsets = offsets * reshape(slice(slice(given, 1, 1, 1), 2, 0, priors * 4),
                                        {images, 1, priors, 4});
        boxes = op.choice("code_type") == "caffe.priorboxparameter.corner"
                    ? boxes + offsets
                    : regressed(boxes, offsets, 0).corners();
        if (op.flag("clip_before_nms"))
            boxes = clipped(boxes, number(op, 1));
    };
    // RefineDet first refines the priors.
    if (op.has(4))
        decode(4);
    decode(0);
    return boxes;
}

/// MXNet's rule: a prior counts only for its best class, and `top_k` limits the whole image.
Value best_class_only(const Op& op, Value scores) {
    const Value label = first_in_order(scores, 1, Order::Descending);
    scores = scores_where(test(Scalar::Equal, {iota(op.graph, scores.dims(), 1), label}), scores);
    const Value place = ranking(ranking(reduce(Reduce::Max, scores, {1}), Order::Descending));
    const Value limit = formula(op.graph, {}, limited(scores.dim(2), op.integer("top_k")));
    return scores_where(test(Scalar::Less, {place, limit}), scores);
}

Value detection_output(const Op& op) {
    const Expr images = op[0].dim(0), priors = op[2].dim(2) / (op.flag("normalized") ? 4 : 5);
    const Expr classes = op[1].dim(1) / max(priors, 1);
    const int64_t top_k = op.integer("top_k"), keep = op.integers("keep_top_k").at(0);
    const bool mxnet = op.flag("decrease_label_id");
    const auto by_class = [&](size_t k, const Expr& n) {
        return swap_last_axes(reshape(as_f32(op[k]), {images, priors, n}));
    };
    Value scores = by_class(1, classes);
    if (op.has(3))
        scores = select(test(Scalar::Less, {slice(by_class(3, 2), 1, 1, 1),
                                            number(op, op.real("objectness_score"))}),
                        number(op, 0), scores);
    scores = without_class(scores, op.integer("background_label_id"));
    if (mxnet)
        scores = best_class_only(op, without_class(scores, 0));

    const Value boxes = ssd_boxes(op, priors, classes);
    const double threshold = op.real("confidence_threshold");
    Detections list =
        suppress(boxes, scores,
                 {"RealBox", number(op, mxnet ? just_below(threshold) : threshold),
                  number(op, op.real("nms_threshold")), mxnet ? -1 : top_k, limited(priors, keep)});
    if (keep >= 0) {
        list = list.best_per_image(keep);
        list = list.sorted_by(list.label, Order::Ascending);
    }
    const Expr length =
        images * (keep > 0 ? keep : classes * (keep == -1 && top_k > 0 ? top_k : priors));
    const Value total = sum(convert(flat(list.found()), element::i64), {0});
    list = list.packed(length);

    Value corners = list.coordinates(boxes);
    if (op.flag("clip_after_nms"))
        corners = clipped(corners, number(op, 1));
    const Value rows = list.filled(
        side_by_side({as_columns({list.image, list.label - mxnet, list.score}), corners}), 0);
    // An image of -1 ends the list.
    const Value ends = test(Scalar::Equal, {last_coordinate(flat(rows)), total * 7});
    return convert(reshape(select(ends, number(op, -1), flat(rows)), {1, 1, length, 7}),
                   op.output_type());
}

Values detectron_detection_output(const Op& op) {
    const Value regions = as_f32(op[0]);
    const Expr length = regions.dim(0);
    const int64_t classes = op.integer("num_classes"),
                  keep = op.integer("max_detections_per_image");
    const Value weights = number_table(op, op.attribute<std::vector<float>>("deltas_weights"), 4);
    const Value deltas = move_axis(reshape(as_f32(op[1]), {1, length, classes, 4}), 2, 1) / weights;
    const Value boxes = maximum(
        regressed(regions, deltas, 1, op.real("max_delta_log_wh")).corners(1), number(op, 0));
    const Value shorter_side = component(reduce(Reduce::Min, box_sizes(regions, 0), {1}), 0);
    const Value scores = scores_where(test("$0 > 0", {shorter_side}),
                                      swap_last_axes(reshape(as_f32(op[2]), {1, length, classes})));
    const Detections kept = suppress(boxes, without_class(scores, 0),
                                     {"PixelBox", number(op, op.real("score_threshold")),
                                      number(op, op.real("nms_threshold")), -1,
                                      limited(length, op.integer("post_nms_count"))})
                                .flattened();
    // The list is in the order of the classes, unless it has to be cut.
    const Value total = sum(convert(kept.found(), element::i64), {0});
    const Value fits = test(Scalar::LessEqual, {total, literal_like(total, keep)});
    const Value keys = scores_where(kept.found(), select(fits, number(op, 0), kept.score));
    const Detections list =
        kept.at(ranking(keys, Order::Descending, limited(keys.dim(0), keep))).packed(keep);
    return {convert(list.filled(list.coordinates(boxes), 0), op.output_type()),
            convert(list.filled(list.label, 0), op.output_type(1)),
            convert(list.filled(list.score, 0), op.output_type(2))};
}

const RowGroup rows({
    {"DetectionOutput", {1, 8}, detection_output},
    {"ExperimentalDetectronDetectionOutput", {6}, detectron_detection_output},
});

} // namespace
} // namespace ov::nvidia_gpu
