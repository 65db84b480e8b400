// Conversions between RGB and the YUV 4:2:0 formats, by BT.601 with limited range. Images are NHWC.
#include "lowering/builders/sample.hpp"
#include "lowering/table.hpp"

namespace ov::nvidia_gpu {
namespace {

void require_even(const Op& op, const Expr& height, const Expr& width) {
    op.graph.require(equal(height % 2 + width % 2, 0),
                     "an image in YUV 4:2:0 has even extents, not {} by {}", {height, width});
}

/// Y, U and V at each element of the RGB image.
Values planes(const Op& op, bool interleaved) {
    const Value luma = op[0];
    const Expr height = op.has(1) ? luma.dim(1) : luma.dim(1) / 3 * 2, width = luma.dim(2);
    require_even(op, height, width);
    if (!op.has(1))
        op.graph.require(equal(luma.dim(1) % 3, 0), "{} rows are not one and a half images",
                         {luma.dim(1)});
    const Dims dims{luma.dim(0), height, width, 3};
    const Coordinates own = indices(dims);
    const Expr &n = own[0], row = own[1] / 2, column = own[2] / 2;
    Values found{view(luma, dims, {n, own[1], own[2], 0})};
    for (int k = 0; k < 2; ++k) {
        if (op.has(1)) {
            const Value plane = op[interleaved ? 1 : 1 + k];
            require_extents(plane, {dims[0], height / 2, width / 2, 1 + interleaved},
                            "colour plane");
            found.push_back(view(plane, dims, {n, row, column, interleaved ? k : 0}));
        } else if (interleaved) {
            found.push_back(view(luma, dims, {n, height + row, column * 2 + k, 0}));
        } else {
            // Two rows of a colour plane fill one of the tensor.
            const Expr half_row = height / 2 * k + row;
            found.push_back(view(
                luma, dims, {n, height + half_row / 2, half_row % 2 * (width / 2) + column, 0}));
        }
    }
    return found;
}

/// One map, so that the kernel of a resize can take it in.
auto to_rgb(bool interleaved, bool blue_first) {
    return [=](const Op& op) {
        const Values yuv = planes(op, interleaved);
        const Expr channel = Expr::index(3, 3);
        const Value colour = map(
            "clamp($T(1.164) * ($T($0) - 16) + $T($3 == 0 ? 0 : $3 == 1 ? $T(-0.391) : $T(2.018)) "
            "* ($T($1) - 128) + "
            "$T($3 == 0 ? $T(1.596) : $3 == 1 ? $T(-0.813) : 0) * ($T($2) - 128), $T(0), $T(255))",
            join(yuv, {formula(op.graph, yuv[0].dims(), blue_first ? 2 - channel : channel)}),
            working_type(op[0]));
        return rounded_to(colour, op.output_type());
    };
}

auto to_nv12(bool blue_first) {
    return [=](const Op& op) {
        const Value x = op[0];
        const Expr batch = x.dim(0), height = x.dim(1), width = x.dim(2);
        require_even(op, height, width);
        op.graph.require_equal(x.dim(3), 3, "the image has {} channels and not 3");
        const auto component = [&](double red, double green, double blue, double offset) {
            const auto channel = [&](int k) {
                return widened(slice(x, 3, blue_first ? 2 - k : k, 1));
            };
            return channel(0) * red + channel(1) * green + channel(2) * blue + offset;
        };
        const auto halved = [&](Value plane) {
            return squeeze(mean(reshape(plane, {batch, height / 2, 2, width / 2, 2, 1}), {2, 4}),
                           {2, 4});
        };
        const auto finish = [&](Value v) {
            return rounded_to(map("clamp($0, $T(0), $T(255))", {v}), x.type());
        };
        const Value y = finish(component(0.257, 0.504, 0.098, 16));
        const Value uv = finish(concat({halved(component(-0.148, -0.291, 0.439, 128)),
                                        halved(component(0.439, -0.368, -0.071, 128))},
                                       3));
        if (!op.flag("single_plane"))
            return Values{y, uv};
        return Values{concat({y, reshape(uv, {batch, height / 2, width, 1})}, 1)};
    };
}

const RowGroup rows({
    {"BGRtoNV12", {17}, to_nv12(true)},
    {"I420toBGR", {8}, to_rgb(false, true)},
    {"I420toRGB", {8}, to_rgb(false, false)},
    {"NV12toBGR", {8}, to_rgb(true, true)},
    {"NV12toRGB", {8}, to_rgb(true, false)},
    {"RGBtoNV12", {17}, to_nv12(false)},
});

} // namespace
} // namespace ov::nvidia_gpu
