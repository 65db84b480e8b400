// Cross-correlation as a matrix product of patches, on packed channels-last arrays.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace sim {

struct Convolution {
    // The defaults are those of the depth axis of a 2-D convolution.
    struct Axis {
        int64_t x = 1, window = 1, y = 1, stride = 1, dilation = 1, padding = 0;
    };

    int64_t batch, groups, x_channels, y_channels;
    std::array<Axis, 3> axes;

    // x is [batch, space, x_channels], y is [batch, space, y_channels], and w is
    // [y_channels, window, x_channels / groups].
    std::vector<float> forward(const std::vector<float>& x, const std::vector<float>& w) const;
    std::vector<float> backward_data(const std::vector<float>& y,
                                     const std::vector<float>& w) const;
};

void add_to(std::vector<float>& values, const std::vector<float>& addends);
void apply_relu(std::vector<float>& values);

} // namespace sim
