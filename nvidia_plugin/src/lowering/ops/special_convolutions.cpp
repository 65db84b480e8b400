// Convolutions that prepare their data, and then are ordinary ones.
#include "lowering/builders/sample.hpp"
#include "lowering/builders/sliding.hpp"
#include "lowering/table.hpp"

namespace ov::nvidia_gpu {
namespace {

/// Samples every window into a pixel's channels, for a convolution of 1 by 1.
Value deformable_convolution(const Op& op) {
    const Value x = channels_last(op[0]), filters = channels_last(op[2]);
    const Dims kernel = part(op[2].dims(), 2);
    const Sliding sliding = slide(op, part(op[0].dims(), 2), kernel);
    const Window& window = sliding.window;
    const Dims& output = sliding.output;
    const int64_t groups = op.integer("group"), shared = op.integer("deformable_group");
    const Expr channels = x.dim(-1), grouped = filters.dim(-1);
    op.graph.require(equal(channels, grouped * groups) * equal(channels % shared, 0),
                     "{} channels do not fit the filters and the groups", {channels});
    // [N, output..., group, kernel..., channel of the group]
    const Dims dims = join({x.dim(0)}, output, Dims{groups}, kernel, Dims{grouped});
    const Coordinates own = indices(dims);
    const Expr channel = own[3] * grouped + own[6];
    const Expr tap =
        shared == 1 ? own[4] * kernel[1] + own[5]
                    : (channel / (channels / shared) * kernel[0] + own[4]) * kernel[1] + own[5];
    const auto for_each_tap = [&](Value v, int numbers, int which) {
        require_extents(v, join({dims[0], count(kernel) * shared * numbers}, output),
                        "offsets or the mask");
        return widened(
            without_repeats(view(v, dims, {own[0], tap * numbers + which, own[1], own[2]})));
    };
    Values points;
    for (int k = 0; k < 2; ++k) {
        Dims varying(dims.size(), 1);
        varying[1 + k] = output[k];
        varying[4 + k] = kernel[k];
        const Expr regular = own[1 + k] * window.strides[k] + own[4 + k] * window.dilations[k] -
                             window.pads_begin[k];
        points.push_back(map("$T($0) + $1", {formula(op.graph, varying, regular),
                                             for_each_tap(widened(op[1]), 2, k)}));
    }
    const bool fades = op.version() == 8 && op.flag("bilinear_interpolation_pad");
    Value columns = sample(x, dims, {own[0], 0, 0, channel}, {1, 2}, points, {Filter::Linear},
                           fades ? Border::Zeros : Border::Repeat);
    for (int k = 0; k < 2 && !fades; ++k)
        columns = map("$0 >= 0 && $0 < $T($1) ? $2 : $T(0)",
                      {points[k], formula(op.graph, {}, x.dim(1 + k)), columns});
    if (op.has(3))
        columns = columns * for_each_tap(op[3], 1, 0);
    const Value pixels = reshape(convert(columns, x.type()),
                                 join({dims[0]}, output, Dims{count(kernel) * channels}));
    const Window pointwise{{1, 1}, {1, 1}, Dims(2), Dims(2)};
    return channels_first(
        convolve(pixels, reshape(filters, {filters.dim(0), 1, 1, count(kernel) * grouped}),
                 {pointwise, groups}, output));
}

/// The count of equal bits less that of unequal ones is a product of signs.
Value binary_convolution(const Op& op) {
    const auto signs = [&](Value bits) {
        return map("$0 > 0 ? 1 : -1", {channels_last(bits)}, op.output_type());
    };
    auto [window, output] = slide(op, part(op[0].dims(), 2), part(op[1].dims(), 2));
    const auto take_pads = [](Dims& pads) {
        return join({0}, std::exchange(pads, Dims(pads.size())), Dims{0});
    };
    const Value padded = pad(signs(op[0]), take_pads(window.pads_begin), take_pads(window.pads_end),
                             literal(op.graph, op.output_type(), op.real("pad_value")));
    return channels_first(convolve(padded, signs(op[1]), {window, 1}, output));
}

const RowGroup rows({
    {"BinaryConvolution", {1}, binary_convolution},
    {"DeformableConvolution", {1, 8}, deformable_convolution},
});

} // namespace
} // namespace ov::nvidia_gpu
