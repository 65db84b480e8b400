// Region proposals: anchors are moved, the best are suppressed, and the rest are listed.
#include "lowering/ops/detection/suppression.hpp"
#include "lowering/table.hpp"

namespace ov::nvidia_gpu {
namespace {

/// Detectron lets a box grow from 16 pixels to 1000 at most.
const double largest_log_growth = std::log(1000.0 / 16);

/// From [image, anchor * fields, y, x] to [image, 1, y * x * anchor, fields].
Value per_anchor(Value x, int64_t fields) {
    return reshape(channels_last(as_f32(x)),
                   {x.dim(0), 1, x.dim(2) * x.dim(3) * (x.dim(1) / fields), fields});
}

Value is_large(Value boxes, double margin, Value least_sizes) {
    const Value sides = test(Scalar::GreaterEqual, {box_sizes(boxes, margin), least_sizes});
    return component(reduce(Reduce::Min, sides, {boxes.rank() - 1}), 0);
}

/// The factors for x and y, from (height, width, scale) or (height, width, y scale, x scale).
Value image_scales(Value info) {
    return as_columns({component(info, info.dim(-1) - 1), component(info, 2)});
}

/// Boxes that are too small stay in the running, with a score of zero.
Detections propose(const Op& op, Value boxes, Value scores, Value large, const char* box_kind,
                   double overlap_limit, int64_t before, int64_t after) {
    const Detections kept =
        suppress(boxes, select(large, scores, number(op, 0)),
                 {box_kind, number(op, no_score), number(op, overlap_limit), before, after});
    const Dims dims{scores.dim(0), 1, after};
    return kept.at(formula(op.graph, dims, indices(dims)[2])).flattened();
}

Value base_anchors(const Op& op, bool tensorflow) {
    const float base = op.integer("base_size"), margin = !tensorflow;
    const float centre = tensorflow ? 0 : (base - 1) / 2;
    const auto whole = [&](float x) { return tensorflow ? x : std::round(x); };
    std::vector<float> corners;
    for (float ratio : op.attribute<std::vector<float>>("ratio"))
        for (float scale : op.attribute<std::vector<float>>("scale")) {
            const float width = whole(std::sqrt(base * base / ratio));
            const float x = (width * scale - margin) / 2;
            const float y = (whole(width * ratio) * scale - margin) / 2;
            corners.insert(corners.end(), {centre - x, centre - y, centre + x, centre + y});
        }
    return number_table(op, corners, 4);
}

Values proposal(const Op& op) {
    // TensorFlow's boxes have y first, and no margin.
    const bool tensorflow = op.text("framework") == "tensorflow";
    const double margin = !tensorflow;
    const auto oriented = [&](Value pair) { return tensorflow ? swapped_pair(pair) : pair; };
    const Value info = as_f32(op[2]), image = both_corners(oriented(swapped_pair(info)));
    const Value cells = oriented(grid_cells(op.graph, op[0].dim(2), op[0].dim(3)));
    Value anchors = both_corners(cells * op.integer("feat_stride")) + base_anchors(op, tensorflow);
    anchors = reshape(anchors, {count(part(anchors.dims(), 0, 3)), 4});
    if (tensorflow)
        anchors = clipped(anchors, image);

    const Value deltas = per_anchor(op[1], 4);
    const Value scaled = side_by_side({first_pair(deltas) / op.real("box_coordinate_scale"),
                                       second_pair(deltas) / op.real("box_size_scale")});
    Value boxes = regressed(anchors, scaled, margin).corners();
    if (op.flag("clip_before_nms"))
        boxes = clipped(boxes, image - margin);
    // The first half of the channels score the background.
    const Expr half = op[0].dim(1) / 2;
    const int64_t after = op.integer("post_nms_topn");
    const Detections list =
        propose(op, boxes, component(per_anchor(slice(op[0], 1, half, half), 1), 0),
                is_large(boxes, margin, image_scales(info) * op.integer("min_size")),
                tensorflow ? "RealBox" : "PixelBox", op.real("nms_thresh"),
                op.integer("pre_nms_topn"), after);

    Value corners = list.coordinates(boxes);
    if (op.flag("clip_after_nms"))
        corners = clipped(corners, image);
    if (op.flag("normalize"))
        corners = corners / image;
    // An image of -1 ends each image's list.
    const Value found = reshape(list.found(), {op[0].dim(0), after});
    const Value ends =
        test(Scalar::Equal, {last_coordinate(found), sum(convert(found, element::i64), {1})});
    const Value owner = list.filled(list.image, 0) - convert(flat(ends), element::i64);
    return {convert(side_by_side({as_columns({owner}), list.filled(corners, 0)}), op[0].type()),
            convert(list.filled(list.score, 0), op[0].type())};
}

/// Detectron's boxes, within their images. The inputs have a batch axis.
Value detectron_boxes(Value info, Value anchors, Value deltas, double margin) {
    anchors = reshape(as_f32(anchors), {count(anchors.dims()) / 4, 4});
    return clipped(
        regressed(anchors, per_anchor(deltas, 4), margin, largest_log_growth).corners(margin),
        both_corners(swapped_pair(info)) - margin);
}

Values generate_proposals(const Op& op) {
    const double margin = !op.flag("normalized");
    const Value info = unsqueeze(as_f32(op[0]), {1, 2});
    const Value boxes = detectron_boxes(info, op[1], op[2], margin);
    // Boxes that are too small use up their place among the best, and are then dropped.
    const Detections best = best_per_class(component(per_anchor(op[3], 1), 0), number(op, no_score),
                                           op.integer("pre_nms_count"));
    const Value contenders = best.coordinates(boxes);
    const Value large = is_large(contenders, margin, image_scales(info) * op.real("min_size"));
    Suppression how{margin ? "PixelBox" : "RealBox", number(op, no_score),
                    number(op, op.real("nms_threshold")), -1, op.integer("post_nms_count")};
    how.eta = op.real("nms_eta");
    const Detections kept = suppress(contenders, scores_where(large, best.score), how);
    const Value counts = flat(sum(convert(kept.found(), op.output_type(2)), {2}));
    const Detections list = kept.packed(op);
    return {convert(list.coordinates(contenders), op.output_type()),
            convert(list.score, op.output_type(1)), counts};
}

Values proposals_of_one_image(const Op& op) {
    const Value boxes = detectron_boxes(as_f32(op[0]), op[1], unsqueeze(op[2], {0}), 1);
    const Detections list = propose(op, boxes, component(per_anchor(unsqueeze(op[3], {0}), 1), 0),
                                    is_large(boxes, 1, number(op, op.real("min_size"))), "RealBox",
                                    op.real("nms_threshold"), op.integer("pre_nms_count"),
                                    op.integer("post_nms_count"));
    return {convert(list.filled(list.coordinates(boxes), 0), op.output_type()),
            convert(list.filled(list.score, 0), op.output_type(1))};
}

Value top_regions(const Op& op) {
    const int64_t wanted = op.integer("max_rois");
    const Value best =
        take(op[0], ranking(op[1], Order::Descending, limited(op[1].dim(0), wanted)));
    return pad(best, {0, 0}, {wanted - best.dim(0), 0}, literal_like(best, 0));
}

const RowGroup rows({
    {"ExperimentalDetectronGenerateProposalsSingleImage", {6}, proposals_of_one_image},
    {"ExperimentalDetectronTopKROIs", {6}, top_regions},
    {"GenerateProposals", {9}, generate_proposals},
    {"Proposal", {1, 4}, proposal},
});

} // namespace
} // namespace ov::nvidia_gpu
