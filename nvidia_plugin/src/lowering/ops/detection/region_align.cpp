// The forms of ROIAlign. Each describes its regions as frames for kernels/ops/regions.cuh.
#include "lowering/ops/detection/regions.hpp"
#include "lowering/table.hpp"

namespace ov::nvidia_gpu {
namespace {

/// From boxes [region, x1 y1 x2 y2] in pixels of the feature map.
Value upright_frames(Value boxes, bool at_least_a_pixel) {
    const Value corner = slice(boxes, 1, 0, 2), size = slice(boxes, 1, 2, 2) - corner;
    const auto column = [&](double x) {
        return broadcast(literal_like(boxes, x), {boxes.dim(0), 1});
    };
    return concat({corner, at_least_a_pixel ? maximum(size, literal_like(size, 1)) : size,
                   column(1), column(0)},
                  1);
}

Value align(const Op& op, Value images, Value owners, Value frames, const Dims& bins) {
    op.graph.require_equal(owners.dim(0), frames.dim(0),
                           "there are {} batch indices for {} regions");
    const bool largest = op.has_attribute("mode") && op.choice("mode") == "max";
    return pool_with(largest ? "align_regions<true>" : "align_regions<false>", images, owners,
                     frames, join({frames.dim(0)}, bins, Dims{images.dim(1)}),
                     {op.integer("sampling_ratio")});
}

Value align_batch(const Op& op, Value frames) {
    return align(op, op[0], op[2], frames, {op.integer("pooled_h"), op.integer("pooled_w")});
}

Value roi_align(const Op& op) {
    const std::string mode = op.version() == 3 ? "asymmetric" : op.choice("aligned_mode");
    const Value boxes =
        (region_table(op, 1, 4) + (mode == "half_pixel" ? 0.5 : 0)) * op.real("spatial_scale");
    return align_batch(op, mode == "asymmetric" ? upright_frames(boxes, true)
                                                : upright_frames(boxes - 0.5, false));
}

Value roi_align_rotated(const Op& op) {
    const Value table = region_table(op, 1, 5);
    const auto scaled = [&](int k) { return slice(table, 1, k, 1) * op.real("spatial_scale"); };
    const Value angle = slice(table, 1, 4, 1) * (op.flag("clockwise_mode") ? -1 : 1);
    const Value width = scaled(2), height = scaled(3), cos = map("cos($0)", {angle}),
                sin = map("sin($0)", {angle});
    return align_batch(
        op, concat({scaled(0) - 0.5 - (height * sin + width * cos) / 2,
                    scaled(1) - 0.5 - (height * cos - width * sin) / 2, width, height, cos, sin},
                   1));
}

/// Each region is read from the level of the pyramid that suits its area, and is zero in the
/// others.
Values feature_extractor(const Op& op) {
    const Value boxes = region_table(op, 0, 4);
    const Value area =
        (component(boxes, 2) - component(boxes, 0)) * (component(boxes, 3) - component(boxes, 1));
    const size_t levels = op.inputs.size() - 1;
    // A square of 224 pixels belongs to level 2.
    const Value level = map(
        "$0 > 0 ? clamp(to_integer<i64>(floor(2 + log2(sqrt($0) / 224 + 1e-6f))), $T(0), $1) : -1",
        {area, formula(op.graph, {}, levels - 1)});
    const std::vector<int64_t> strides = op.integers("pyramid_scales");
    require_valid(strides.size() >= levels, "it has ", strides.size(), " scales for ", levels,
                  " levels");
    Value features;
    for (size_t k = 0; k < levels; ++k) {
        const Value frames =
            upright_frames(boxes / strides[k] - (op.flag("aligned") ? 0.5 : 0), true);
        const Value own =
            align(op, op[1 + k], map("$0 == $1 ? 0 : -1", {level, literal_like(level, k)}), frames,
                  Dims(2, op.integer("output_size")));
        features = features ? features + own : own;
    }
    return {features, op[0]};
}

constexpr auto limits =
    "With a sampling ratio of 0, a side of a bin has at most 4 (height + width) samples.";

const RowGroup rows({
    {"ExperimentalDetectronROIFeatureExtractor", {6}, feature_extractor, limits},
    {"ROIAlign", {3, 9}, roi_align, limits},
    {"ROIAlignRotated", {15}, roi_align_rotated, limits},
});

} // namespace
} // namespace ov::nvidia_gpu
