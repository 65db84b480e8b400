#include "numerics/convolution.h"

#include "numerics/gemm.h"

#include <algorithm>
#include <functional>

namespace sim {
namespace {

using Axis = Convolution::Axis;

constexpr int64_t pixels_per_product = 1024;

int64_t volume(const Convolution& convolution, int64_t Axis::* extent) {
    const auto& [depth, height, width] = convolution.axes;
    return depth.*extent * height.*extent * width.*extent;
}

// For each pixel of y in [first, first + count) and each tap, the pixel of x, or -1 for padding.
std::vector<int64_t> source_pixels(const Convolution& convolution, int64_t first, int64_t count) {
    const auto& [depth, height, width] = convolution.axes;
    const auto step = [](int64_t outer, const Axis& axis, int64_t y, int64_t tap) {
        const int64_t x = y % axis.y * axis.stride + tap * axis.dilation - axis.padding;
        return outer < 0 || x < 0 || x >= axis.x ? -1 : outer * axis.x + x;
    };
    std::vector<int64_t> sources;
    for (int64_t pixel = first; pixel < first + count; ++pixel) {
        const int64_t row = pixel / width.y, plane = row / height.y, image = plane / depth.y;
        for (int64_t d = 0; d < depth.window; ++d)
            for (int64_t h = 0; h < height.window; ++h)
                for (int64_t w = 0; w < width.window; ++w)
                    sources.push_back(
                        step(step(step(image, depth, plane, d), height, row, h), width, pixel, w));
    }
    return sources;
}

// Some pixels of y, in one group.
struct Tile {
    int64_t pixels, x_channels, y_channels, patch_size;
    int64_t x_offset, w_offset, y_offset;
    const std::vector<int64_t>& sources;
    float* patches; // [pixels, window, x_channels]
};

void for_each_tile(const Convolution& convolution, const std::function<void(const Tile&)>& visit) {
    const int64_t x_channels = convolution.x_channels / convolution.groups;
    const int64_t y_channels = convolution.y_channels / convolution.groups;
    const int64_t patch_size = volume(convolution, &Axis::window) * x_channels;
    const int64_t all_pixels = convolution.batch * volume(convolution, &Axis::y);
    std::vector<float> patches(std::min(all_pixels, pixels_per_product) * patch_size);
    for (int64_t first = 0; first < all_pixels; first += pixels_per_product) {
        const int64_t pixels = std::min(pixels_per_product, all_pixels - first);
        const std::vector<int64_t> sources = source_pixels(convolution, first, pixels);
        for (int64_t group = 0; group < convolution.groups; ++group)
            visit({pixels, x_channels, y_channels, patch_size, group * x_channels,
                   group * y_channels * patch_size,
                   first * convolution.y_channels + group * y_channels, sources, patches.data()});
    }
}

} // namespace

std::vector<float> Convolution::forward(const std::vector<float>& x,
                                        const std::vector<float>& w) const {
    std::vector<float> y(batch * volume(*this, &Axis::y) * y_channels);
    for_each_tile(*this, [&](const Tile& tile) {
        float* next = tile.patches;
        for (const int64_t source : tile.sources)
            next = source < 0 ? std::fill_n(next, tile.x_channels, 0.0f)
                              : std::copy_n(&x[source * x_channels + tile.x_offset],
                                            tile.x_channels, next);
        gemm<float>(tile.pixels, tile.y_channels, tile.patch_size,
                    {tile.patches, tile.patch_size, false},
                    {&w[tile.w_offset], tile.patch_size, true}, &y[tile.y_offset], y_channels);
    });
    return y;
}

std::vector<float> Convolution::backward_data(const std::vector<float>& y,
                                              const std::vector<float>& w) const {
    std::vector<float> x(batch * volume(*this, &Axis::x) * x_channels);
    for_each_tile(*this, [&](const Tile& tile) {
        gemm<float>(tile.pixels, tile.patch_size, tile.y_channels,
                    {&y[tile.y_offset], y_channels, false},
                    {&w[tile.w_offset], tile.patch_size, false}, tile.patches, tile.patch_size);
        const float* next = tile.patches;
        for (const int64_t source : tile.sources) {
            for (int64_t channel = 0; source >= 0 && channel < tile.x_channels; ++channel)
                x[source * x_channels + tile.x_offset + channel] += next[channel];
            next += tile.x_channels;
        }
    });
    return x;
}

void add_to(std::vector<float>& values, const std::vector<float>& addends) {
    std::transform(values.begin(), values.end(), addends.begin(), values.begin(), std::plus<>());
}

// cuDNN's pointwise descriptors do not propagate NaN by default.
void apply_relu(std::vector<float>& values) {
    for (float& value : values)
        value = value > 0 ? value : 0;
}

} // namespace sim
