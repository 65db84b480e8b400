// Pooling over regions whose sizes are data. Images are [batch, height, width, channel], results
// are [region, row, column, channel], and a thread computes one element. A region of an image that
// does not exist gives zeros.
#pragma once

#include "core/flat_grid.cuh"

template <class T>
DEVICE T bilinear(const T* image, T y, T x, i64 height, i64 width, i64 channels) {
    if (!(y >= -1 && y <= T(height) && x >= -1 && x <= T(width)))
        return 0;
    y = maximum(y, T(0));
    x = maximum(x, T(0));
    const i64 top = minimum(i64(y), height - 1), left = minimum(i64(x), width - 1);
    const i64 down = top + 1 < height ? width * channels : 0,
              right = left + 1 < width ? channels : 0;
    const T dy = down ? y - T(top) : 0, dx = right ? x - T(left) : 0;
    image += (top * width + left) * channels;
    return (1 - dy) * ((1 - dx) * image[0] + dx * image[right]) +
           dy * ((1 - dx) * image[down] + dx * image[down + right]);
}

/// Combines a grid of samples in each bin. A frame is the x and y of a corner, the width, the
/// height, and the cosine and sine of a turn about that corner. A `ratio` of 0 takes a sample for
/// each pixel.
template <bool Largest, class T>
DEVICE void align_regions(T* result, const T* images, const i64* owners, const T* frames,
                          i64 regions, i64 rows, i64 columns, i64 batch, i64 height, i64 width,
                          i64 channels, i64 ratio) {
    const i64 own = thread_number(), bin = own / channels, region = bin / (rows * columns);
    if (region >= regions)
        return;
    const T* const frame = frames + region * 6;
    const T bin_width = frame[2] / T(columns), bin_height = frame[3] / T(rows);
    // The limit keeps an absurd region from running for ever.
    const auto samples = [&](T extent) {
        return ratio > 0 ? ratio
                         : clamp(to_integer<i64>(ceil(extent)), i64(0), 4 * (height + width));
    };
    const bool exists = u64(owners[region]) < u64(batch) && height * width > 0;
    const i64 across = exists ? samples(bin_width) : 0, down = exists ? samples(bin_height) : 0;
    T total = Largest && across * down > 0 ? lowest<T>() : 0;
    for (i64 i = 0; i < down; ++i)
        for (i64 j = 0; j < across; ++j) {
            const T v = (T(bin / columns % rows) + (T(i) + T(0.5)) / T(down)) * bin_height;
            const T u = (T(bin % columns) + (T(j) + T(0.5)) / T(across)) * bin_width;
            const T value =
                bilinear(images + owners[region] * height * width * channels + own % channels,
                         frame[1] + v * frame[4] - u * frame[5],
                         frame[0] + v * frame[5] + u * frame[4], height, width, channels);
            total = Largest ? maximum(total, value) : total + value;
        }
    result[own] = Largest ? total : total / T(maximum(across * down, i64(1)));
}

/// Combines the pixels of each bin. `edges` holds each bin's left, top, right and bottom, the last
/// two exclusive. The largest is taken in every channel, and the mean in a channel for each bin.
template <bool Largest, class T>
DEVICE void pool_regions(T* result, const T* images, const i64* owners, const i64* edges,
                         i64 regions, i64 rows, i64 columns, i64 batch, i64 height, i64 width,
                         i64 channels) {
    const i64 bins = rows * columns, produced = Largest ? channels : channels / bins;
    const i64 own = thread_number(), bin = own / produced, region = bin / bins;
    if (region >= regions)
        return;
    const i64 channel = Largest ? own % produced : own % produced * bins + bin % bins;
    const i64 left = maximum(edges[bin * 4], i64(0)), top = maximum(edges[bin * 4 + 1], i64(0));
    const i64 right = minimum(edges[bin * 4 + 2], width),
              bottom = minimum(edges[bin * 4 + 3], height);
    if (u64(owners[region]) >= u64(batch) || right <= left || bottom <= top) {
        result[own] = 0;
        return;
    }
    T total = Largest ? lowest<T>() : 0;
    for (i64 y = top; y < bottom; ++y)
        for (i64 x = left; x < right; ++x) {
            const T value =
                images[((owners[region] * height + y) * width + x) * channels + channel];
            total = Largest ? maximum(total, value) : total + value;
        }
    result[own] = Largest ? total : total / T((right - left) * (bottom - top));
}
