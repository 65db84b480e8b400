// Convolutions and pooling. Both work channels-last, and the transposes between them cancel.
#include <cmath>

#include "lowering/builders/sliding.hpp"
#include "lowering/table.hpp"

namespace ov::nvidia_gpu {
namespace {

Dims spatial(Value x) { return part(x.dims(), 2); }

/// Grouped filters have a leading axis of groups, which merges into the next one.
std::pair<Value, int64_t> filters_and_groups(const Op& op) {
    const Value filters = op[1];
    if (filters.rank() == op[0].rank())
        return {filters, 1};
    return {reshape(filters, join({filters.dim(0) * filters.dim(1)}, part(filters.dims(), 2))),
            op.fixed(filters.dim(0))};
}

Value convolution(const Op& op) {
    const auto [filters, groups] = filters_and_groups(op);
    const Sliding sliding = slide(op, spatial(op[0]), spatial(filters));
    return channels_first(convolve(channels_last(op[0]), channels_last(filters),
                                   {sliding.window, groups}, sliding.output));
}

Value transposed_convolution(const Op& op) {
    const auto [filters, groups] = filters_and_groups(op);
    const Dims input = spatial(op[0]), kernel = spatial(filters);
    Window window = explicit_window(op, input.size());
    std::vector<int64_t> extra = op.integers("output_padding");
    extra.resize(input.size());
    const std::string mode = op.choice("auto_pad");
    Dims output = op.has(2) ? op.extents(2) : Dims();
    for (size_t k = 0; k < input.size(); ++k) {
        const Expr reach =
            (input[k] - 1) * window.strides[k] + (kernel[k] - 1) * window.dilations[k] + 1;
        Expr& before = window.pads_begin[k];
        if (!op.has(2)) {
            output.push_back(reach + extra[k] - before - window.pads_end[k]);
            op.graph.require(at_least(output[k], 0), "the pads leave an extent of {}", {output[k]});
        } else if (mode == "same_upper" || mode == "same_lower") {
            const Expr total = max(reach + extra[k] - output.at(k), 0);
            before = mode == "same_upper" ? total / 2 : total - total / 2;
        }
        window.pads_end[k] = max(reach - before - output.at(k), 0);
    }
    return channels_first(
        convolve(channels_last(op[0]), channels_last(filters), {window, groups, true}, output));
}

struct Pool {
    explicit Pool(const Op& op)
        : x(channels_last(op[0])), kernel(to_dims(op.integers("kernel"))),
          sliding(slide(op, spatial(op[0]), kernel)),
          axes(axis_range(1 + kernel.size(), 1 + 2 * kernel.size())) {}

    Value windows_of(Value data, double filler) const {
        return windows(data, sliding.window, kernel, sliding.output, literal_like(data, filler));
    }
    Value finish(Value reduced) const { return channels_first(squeeze(reduced, axes)); }

    Value x;
    Dims kernel;
    Sliding sliding;
    Axes axes;
};

Values max_pool(const Op& op) {
    const Pool pool(op);
    const Value candidates = pool.windows_of(pool.x, -INFINITY);
    const Value largest = reduce(Reduce::Max, candidates, pool.axes);
    if (op.version() == 1)
        return {pool.finish(largest)};
    // The first of equal maxima, counted in the axes from `axis` on.
    const Dims& dims = op[0].dims();
    const size_t axis = normal_axis(op.integer("axis"), dims.size());
    const Value positions =
        formula(op.graph, dims, flatten(part(indices(dims), axis), part(dims, axis)));
    const Value is_largest = test(Scalar::Equal, {candidates, largest});
    const Value matching = select(test("$0 || $1 != $1", {is_largest, candidates}),
                                  pool.windows_of(channels_last(positions), INFINITY),
                                  literal_like(positions, INFINITY));
    return {pool.finish(largest),
            convert(pool.finish(reduce(Reduce::Min, matching, pool.axes)), op.output_type(1))};
}

Value average_pool(const Op& op) {
    const Pool pool(op);
    const Window& window = pool.sliding.window;
    const Type wide = working_type(pool.x);
    Value result = sum(pool.windows_of(convert(pool.x, wide), 0), pool.axes);
    // Rounding the extent up can push a window past the padding too, and that part never counts.
    const int64_t with_pads = !op.flag("exclude-pad");
    Expr counted = 1;
    for (size_t k = 0; k < pool.kernel.size(); ++k) {
        const Expr start =
            Expr::index(1 + k, result.dim(1 + k)) * window.strides[k] - window.pads_begin[k];
        const auto taps_before = [&](const Expr& limit) {
            return min(ceil_div(max(limit - start, 0), window.dilations[k]), pool.kernel[k]);
        };
        counted = counted * (taps_before(pool.x.dim(1 + k) + with_pads * window.pads_end[k]) -
                             taps_before(-with_pads * window.pads_begin[k]));
    }
    result = result / convert(formula(op.graph, result.dims(), max(counted, 1)), wide);
    if (!op.output_type().is_real())
        result = map("rint($0)", {result});
    return pool.finish(convert(result, op.output_type()));
}

const RowGroup rows({
    {"AvgPool", {1, 14, 16}, average_pool},
    {"Convolution", {1}, convolution},
    {"ConvolutionBackpropData", {1}, transposed_convolution},
    {"GroupConvolution", {1}, convolution},
    {"GroupConvolutionBackpropData", {1}, transposed_convolution},
    {"MaxPool", {1, 8, 14}, max_pool},
});

} // namespace
} // namespace ov::nvidia_gpu
