// The grids of boxes that detectors start from.
#include "lowering/ops/detection/boxes.hpp"
#include "lowering/table.hpp"

namespace ov::nvidia_gpu {
namespace {

using Numbers = std::vector<float>;

/// The boxes of one cell, in pixels.
class CellBoxes {
public:
    /// The size is multiplied by the image's height to the power of `relative`.
    void add(float size, float ratio, float relative) {
        append({size * std::sqrt(ratio), size / std::sqrt(ratio), 0, 0, relative, 0});
    }

    /// Spreads density² boxes over a square of their size, whole pixels apart. They are clipped.
    void add_dense(float size, float ratio, int density) {
        require_valid(density > 0, "a density is not positive");
        const float shift = std::trunc(size / density), start = (shift - size) / 2;
        for (int y = 0; y < density; ++y)
            for (int x = 0; x < density; ++x)
                append({size * std::sqrt(ratio), size / std::sqrt(ratio), start + x * shift,
                        start + y * shift, 0, 1});
    }

    /// The corners around each centre, as shares of the image's (width, height).
    Value around(const Op& op, Value centres, Value image) const {
        const Value table = number_table(op, rows_, 6);
        const Value scale = map(Scalar::Power, {component(image, 1), slice(table, 1, 4, 1)});
        const Value corners =
            boxes_around(centres + second_pair(table), first_pair(table) * scale) /
            both_corners(image);
        const Value inside = side_by_side({maximum(first_pair(corners), number(op, 0)),
                                           minimum(second_pair(corners), number(op, 1))});
        return select(convert(slice(table, 1, 5, 1), element::boolean), inside, corners);
    }

private:
    void append(const Numbers& row) { rows_ = join(rows_, row); }

    Numbers rows_;
};

/// The aspect ratios other than 1, each once.
Numbers further_ratios(const Op& op) {
    Numbers ratios{1};
    for (float ratio : op.attribute<Numbers>("aspect_ratio"))
        if (!any_of(ratios, [&](float known) { return std::abs(known - ratio) < 1e-6; }))
            ratios = join(ratios, op.flag("flip") ? Numbers{ratio, 1 / ratio} : Numbers{ratio});
    return part(ratios, 1);
}

CellBoxes cell_boxes(const Op& op) {
    const auto list = [&](const char* name) { return op.attribute<Numbers>(name); };
    const Numbers ratios = further_ratios(op), fixed = list("fixed_size");
    const Numbers least = list("min_size"), most = list("max_size");
    CellBoxes boxes;
    for (size_t k = 0; k < fixed.size(); ++k)
        for (float ratio : list("fixed_ratio").empty() ? join({1}, ratios) : list("fixed_ratio"))
            boxes.add_dense(fixed[k], ratio, list("density").at(k));

    const bool scale_all = op.flag("scale_all_sizes");
    const bool larger_first = op.version() == 1 || op.flag("min_max_aspect_ratios_order");
    const float relative = !scale_all;
    for (size_t k = 0; k < least.size(); ++k) {
        const auto add_larger = [&] {
            if (scale_all && k < most.size())
                boxes.add(std::sqrt(least[k] * most[k]), 1, 0);
        };
        boxes.add(least[k], 1, relative);
        if (larger_first)
            add_larger();
        for (float ratio : scale_all || k + 1 == least.size() ? ratios : Numbers())
            boxes.add(least[scale_all ? k : 0], ratio, relative);
        if (!larger_first)
            add_larger();
    }
    return boxes;
}

/// The first row of the result holds the corners, and the second their variances.
Value with_variances(const Op& op, Value corners) {
    if (op.flag("clip"))
        corners = clipped(corners, number(op, 1));
    const Numbers given = op.attribute<Numbers>("variance");
    const Numbers variances = given.empty() ? Numbers{0.1f} : given;
    const Value repeated = broadcast(number_table(op, variances, variances.size()), corners.dims());
    return concat({unsqueeze(flat(corners), {0}), unsqueeze(flat(repeated), {0})}, 0);
}

/// The (width, height) in this input.
Value size_input(const Op& op, size_t k) { return as_f32(swapped_pair(op[k])); }

Value layer_cells(const Op& op) {
    const Dims layer = op.extents(0);
    return grid_cells(op.graph, layer.at(0), layer.at(1));
}

Value prior_box(const Op& op) {
    const Value image = size_input(op, 1), spacing = image / size_input(op, 0);
    const double given = op.real("step");
    Value step = given == 0 ? spacing : number(op, given);
    // MXNet gives the step as a share of the image's height.
    if (given != 0 && !op.flag("scale_all_sizes"))
        step = given == -1 ? component(spacing, 1) : component(image, 1) * given;
    const Value centres = (layer_cells(op) + (given == 0 ? 0.5 : op.real("offset"))) * step;
    return with_variances(op, cell_boxes(op).around(op, centres, image));
}

Value prior_box_clustered(const Op& op) {
    const auto step_along = [&](const char* name) {
        return op.real(op.real(name) == 0 ? "step" : name);
    };
    const auto column = [&](const char* name) {
        return number_table(op, op.attribute<Numbers>(name), 1);
    };
    const double x = step_along("step_w"), y = step_along("step_h");
    const Value image = size_input(op, 1);
    const Value step =
        x == 0 && y == 0 ? image / size_input(op, 0) : as_columns({number(op, x), number(op, y)});
    const Value corners = boxes_around((layer_cells(op) + op.real("offset")) * step,
                                       side_by_side({column("width"), column("height")}));
    return with_variances(op, corners / both_corners(image));
}

Value prior_grid(const Op& op) {
    const auto cells = [&](const char* name, size_t axis) {
        return op.integer(name) == 0 ? op[1].dim(axis) : op.integer(name);
    };
    const Expr height = cells("h", 2), width = cells("w", 3);
    const auto stride = [&](const char* name, size_t axis, const Expr& extent) {
        return op.real(name) != 0 ? number(op, op.real(name))
                                  : scalar(op.graph, element::f32, op[2].dim(axis)) /
                                        scalar(op.graph, element::f32, extent);
    };
    const Value step = as_columns({stride("stride_x", 3, width), stride("stride_y", 2, height)});
    const Value boxes =
        flat(both_corners((grid_cells(op.graph, height, width) + 0.5) * step) + as_f32(op[0]));
    // The result has room for the whole feature map, even if the grid is smaller.
    const Dims whole{op[1].dim(2), op[1].dim(3), op[0].dim(0), 4};
    const Value padded = pad(boxes, {0}, {count(whole) - boxes.dim(0)}, number(op, 0));
    return convert(reshape(padded, op.flag("flatten") ? Dims{count(whole) / 4, 4} : whole),
                   op.output_type());
}

const RowGroup rows({
    {"ExperimentalDetectronPriorGridGenerator", {6}, prior_grid},
    {"PriorBox", {1, 8}, prior_box},
    {"PriorBoxClustered", {1}, prior_box_clustered},
});

} // namespace
} // namespace ov::nvidia_gpu
