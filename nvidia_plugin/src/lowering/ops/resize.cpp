// Interpolate and GridSample.
#include <cmath>

#include "lowering/builders/sample.hpp"
#include "lowering/table.hpp"

namespace ov::nvidia_gpu {
namespace {

/// OpenVINO's shape inference adds a margin, so that a scale such as 1/3 reaches a whole extent.
const HostFunction scaled_extent{
    "scaled_extent", [](int64_t extent, int64_t bits) -> int64_t {
        const float scale = real_from_bits(bits), scaled = float(extent) * (scale + 1e-6f);
        return scale == 1 ? extent : scale > 0 && scaled < largest_extent ? int64_t(scaled) : -1;
    }};

/// One axis to resize.
struct Stretch {
    size_t axis;
    Expr input;
    Expr output;
    /// The bits of a double, if the model gives the scale rather than the size.
    std::optional<Expr> scale;

    /// The scale, if it is known to be a whole number.
    std::optional<int64_t> factor() const {
        if (scale) {
            const double known = real_from_bits(scale->constant().value_or(0));
            return known >= 1 && known < INT32_MAX && known == std::floor(known)
                       ? std::optional<int64_t>(known)
                       : std::nullopt;
        }
        const auto quotient = (output / input).constant();
        return quotient > 0 && input * *quotient == output ? quotient : std::nullopt;
    }
};

class Resizer {
public:
    explicit Resizer(const Op& op) : op_(op), mode_(op.choice("mode")) {
        if (mode_ == "area")
            throw Unsupported("its mode is 'area'");
        filter_.kind = mode_ == "nearest"                  ? Filter::Nearest
                       : mode_.find("cubic") != mode_.npos ? Filter::Cubic
                                                           : Filter::Linear;
        if (op.version() == 1) {
            transform_ = op.flag("align_corners") ? "align_corners" : first_version_transform();
            return;
        }
        // PyTorch's front end leaves the attribute at -0.75 and relies on the CPU device ignoring
        // it.
        filter_.cubic_coefficient = is_pillow() ? -0.5 : op.real("cube_coeff");
        rounding_ = op.choice("nearest_mode");
        transform_ = is_pillow() ? "half_pixel" : op.choice("coordinate_transformation_mode");
    }

    Value resize(Value x, const Axes& position) const {
        const auto pads = [&](const char* name) {
            Dims given = to_dims(op_.integers(name));
            given.resize(x.rank());
            return pick(given, inverse(position));
        };
        x = pad(x, pads("pads_begin"), pads("pads_end"), literal_like(x, 0));
        // One kernel takes as many axes as leave a thread few taps.
        constexpr int64_t most_taps = 16;
        std::vector<Stretch> together;
        for (const Stretch& stretch : stretches(x, position)) {
            if (stretch.factor() == 1)
                continue;
            if (filter_.kind == Filter::Nearest && stretch.factor() &&
                transform_ != "align_corners") {
                x = repeat(x, stretch);
            } else if (is_pillow()) {
                x = rounded_to(antialias(x, stretch), op_.output_type());
            } else if (filter_.kind != Filter::Nearest && op_.flag("antialias")) {
                x = antialias(x, stretch);
            } else {
                if (std::pow(filter_.taps(), together.size() + 1) > most_taps)
                    x = interpolate(x, std::exchange(together, {}));
                together.push_back(stretch);
            }
        }
        return rounded_to(interpolate(x, together), op_.output_type());
    }

private:
    bool is_pillow() const { return mode_.find("pillow") != mode_.npos; }

    /// Version 1 does not specify one. This is how OpenVINO upgrades it.
    const char* first_version_transform() const {
        const auto padded = [&](const char* name) {
            return to_dims(op_.integers(name)) != Dims(op_.integers(name).size());
        };
        const bool image = op_[0].rank() == 4 && op_.integers("axes") == std::vector<int64_t>{2, 3};
        return mode_ == "linear" && !image && !padded("pads_begin") && !padded("pads_end")
                   ? "half_pixel"
                   : "asymmetric";
    }

    /// The last axis first, which is Pillow's order.
    std::vector<Stretch> stretches(Value x, const Axes& position) const {
        const int version = op_.version();
        const size_t axes_input = version == 4 ? 3 : 2;
        Axes axes = op_.has(axes_input) ? op_.axes(axes_input, x.rank()) : axis_range(0, x.rank());
        if (version == 1)
            axes = Axes(op_.attribute<std::vector<int64_t>>("axes").begin(),
                        op_.attribute<std::vector<int64_t>>("axes").end());
        const bool by_scale = version != 1 && op_.choice("shape_calculation_mode") == "scales";
        const std::vector<Expr> given = op_.symbolic(by_scale && version == 4 ? 2 : 1);
        require_valid(given.size() >= axes.size(), "it has ", given.size(), " sizes or scales for ",
                      axes.size(), " axes");
        std::map<size_t, Stretch, std::greater<>> by_axis;
        for (size_t k = 0; k < axes.size(); ++k) {
            const size_t axis = position.at(axes[k]);
            Stretch stretch{axis, x.dim(axis), given[k], {}};
            if (by_scale) {
                stretch.scale = given[k];
                stretch.output = stretch.factor() && !stretch.input.is_constant()
                                     ? stretch.input * *stretch.factor()
                                     : call(scaled_extent, stretch.input, given[k]);
            }
            op_.graph.require(at_least(stretch.output, 0),
                              "the size or the scale of axis {} is out of range", {Expr(axes[k])});
            stretch.output = max(stretch.output, 0);
            if (is_pillow())
                stretch.scale.reset();
            by_axis[axes[k]] = stretch;
        }
        return each(by_axis, [&](const auto& entry) { return entry.second; });
    }

    /// Nearest by a whole factor, where each rule only moves the steps of the staircase.
    Value repeat(Value x, const Stretch& stretch) const {
        const int64_t factor = *stretch.factor();
        // In halves of an output element.
        const int64_t origin = transform_ == "asymmetric"             ? 0
                               : transform_ == "tf_half_pixel_for_nn" ? 1
                                                                      : 1 - factor;
        const int64_t rounding = rounding_ == "ceil"                 ? 2 * factor - 1
                                 : rounding_ == "round_prefer_ceil"  ? factor
                                 : rounding_ == "round_prefer_floor" ? factor - 1
                                                                     : 0;
        const Expr shift = Expr(origin + rounding) / 2;
        Dims dims = x.dims();
        dims[stretch.axis] = stretch.output;
        Coordinates at = indices(dims);
        Expr& own = at[stretch.axis];
        own = clamp(own + shift, 0, stretch.input * factor - 1) / factor;
        return view(x, dims, at);
    }

    /// The step between results is the quotient of these. Multiplying before dividing keeps a
    /// position exact where it is whole.
    Values step(const Stretch& stretch, Type type) const {
        const auto number = [&](const Expr& e) { return formula(op_.graph, {}, e); };
        if (!stretch.scale)
            return {number(stretch.input), number(stretch.output)};
        return {number(1), map("__longlong_as_double($0)", {number(*stretch.scale)}, type)};
    }

    /// Where each result lies in the input.
    Value source(const Stretch& stretch, const Dims& dims, Type type) const {
        const bool corners = transform_ == "align_corners";
        const Values ratio =
            step(corners ? Stretch{0, stretch.input - 1, stretch.output - 1, {}} : stretch, type);
        const bool centred = !corners && transform_ != "asymmetric";
        const std::string scaled =
            centred ? "($T($0) + 0.5f) * $T($1) / $T($2)" : "$T($0) * $T($1) / $T($2)";
        const bool shifted = centred && transform_ != "tf_half_pixel_for_nn";
        const Expr alone =
            corners || transform_ == "pytorch_half_pixel" ? less(stretch.output, 2) : 0;
        return map("$3 || $1 == $2 ? $T($0) : " + scaled + (shifted ? " - 0.5f" : ""),
                   {iota(op_.graph, dims, stretch.axis), ratio[0], ratio[1],
                    formula(op_.graph, {}, alone)},
                   type);
    }

    Value nearest(Value point, const Stretch& stretch) const {
        const std::map<std::string, std::string> rules{
            {"round_prefer_floor", "ceil($0 - 0.5f)"},
            {"round_prefer_ceil", "round($0)"},
            {"floor", "floor($0)"},
            {"ceil", "ceil($0)"},
            {"simple", "$2 < $1 ? ceil($0) : floor($0)"}};
        const std::string& rule = rules.at(rounding_);
        return map(rule,
                   join({point}, rounding_ == "simple" ? step(stretch, point.type()) : Values()),
                   element::i64);
    }

    Value interpolate(Value x, const std::vector<Stretch>& stretches) const {
        Dims dims = x.dims();
        Axes axes;
        Values points;
        for (const Stretch& stretch : stretches) {
            dims[stretch.axis] = stretch.output;
            axes.push_back(stretch.axis);
            const Value point = source(stretch, dims, working_type(x));
            points.push_back(filter_.kind == Filter::Nearest ? nearest(point, stretch) : point);
        }
        return sample(x, dims, indices(dims), axes, points, filter_, Border::Repeat);
    }

    /// A filter as wide as the step, whose weights add up to one. ONNX's modes repeat the
    /// border, and the others leave out what lies beyond it.
    Value antialias(Value x, const Stretch& stretch) const {
        const Type type = working_type(x);
        Dims dims = x.dims();
        dims[stretch.axis] = stretch.output;
        // The output rounds down, so the quotient of the extents is at least the step.
        const Expr reach = ceil_div(stretch.input * filter_.taps(), max(stretch.output, 1));
        const Dims wide = join({max(reach, filter_.taps()) + 1}, dims);
        const Value centre = source(stretch, dims, type);
        const Value width = map("maximum($T($0) / $T($1), $T(1))", step(stretch, type), type);
        const Value position =
            map("$T(floor($0 - $1 * $2)) + 1 + $3",
                {centre, width, literal_like(width, filter_.taps() / 2), iota(op_.graph, wide, 0)});
        Value weight = filter_.weight("($T($0) - $1) / $2", {position, centre, width}, type);
        if (mode_ == "linear" || is_pillow())
            weight = map("$0 >= 0 && $0 < $1 ? $2 : $T(0)",
                         {position, formula(op_.graph, {}, stretch.input), weight});
        const Value read =
            sample(x, wide, indices(dims, 1), {stretch.axis}, {position}, filter_, Border::Repeat);
        return weighted_sum(widened(read), {weight / sum(weight, {0})}, 1);
    }

    const Op& op_;
    const std::string mode_;
    Filter filter_{};
    std::string transform_;
    std::string rounding_ = "simple";
};

Value interpolate(const Op& op) {
    const Resizer resizer(op);
    return in_memory_order(
        op[0], [&](Value x, const Axes& position) { return resizer.resize(x, position); });
}

Value grid_sample(const Op& op) {
    const Value x = channels_last(op[0]), grid = op[1];
    const size_t spatial = x.rank() - 2;
    op.graph.require_equal(x.dim(0), grid.dim(0), "the data has a batch of {} and the grid of {}");
    op.graph.require_equal(grid.dim(-1), spatial, "a point of the grid has {} coordinates");
    const bool corners = op.flag("align_corners");
    Values points;
    for (size_t k = 0; k < spatial; ++k)
        points.push_back(map(corners ? "($0 + 1) / 2 * $T($1 - 1)" : "(($0 + 1) * $T($1) - 1) / 2",
                             {widened(slice(grid, spatial + 1, spatial - 1 - k, 1)),
                              formula(op.graph, {}, x.dim(1 + k))},
                             working_type(grid)));
    const std::string mode = op.choice("mode"), padding = op.choice("padding_mode");
    const Filter filter{mode == "nearest"   ? Filter::Nearest
                        : mode == "bicubic" ? Filter::Cubic
                                            : Filter::Linear};
    const Border border = padding == "zeros"    ? Border::Zeros
                          : padding == "border" ? Border::Repeat
                          : corners             ? Border::MirrorAtCentres
                                                : Border::MirrorAtEdges;
    const Dims dims = join(part(grid.dims(), 0, spatial + 1), {x.dim(-1)});
    const Value result =
        sample(x, dims, indices(dims), axis_range(1, spatial + 1), points, filter, border);
    return channels_first(convert(result, x.type()));
}

const RowGroup rows({
    {"GridSample", {9}, grid_sample},
    {"Interpolate",
     {1, 4, 11},
     interpolate,
     "Version 1's mode `area` is refused. `antialias` widens the filter on the axes that shrink, "
     "in every mode but `nearest`. `bicubic_pillow` has Pillow's coefficient of -0.5 whatever "
     "`cube_coeff` says, as on the CPU."},
});

} // namespace
} // namespace ov::nvidia_gpu
