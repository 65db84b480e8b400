// The gated delta rule (Yang, Kautz and Hatamizadeh, 2024). The columns of a head's state are
// independent, so a warp keeps one in its registers through all the positions.
#pragma once

#include "core/flat_grid.cuh"

/// result        the outputs, which have the shape of the values, and then the last state
/// queries, keys [batch, positions, key_heads, Features]
/// values        [batch, positions, heads, columns]
/// state         [batch, heads, Features, columns]
/// decays, rates [batch, positions, heads]
template <int Features>
DEVICE void delta_rule(f32* result, const f32* queries, const f32* keys, const f32* values,
                       const f32* state, const f32* decays, const f32* rates, i64 batch,
                       i64 positions, i64 heads, i64 columns, i64 key_heads) {
    constexpr int per_lane = (Features + 31) / 32;
    const i64 warp = thread_number() / 32, column = warp % columns;
    const i64 head = warp / columns % heads, item = warp / columns / heads;
    if (item >= batch)
        return;
    const int lane = threadIdx.x % 32;
    const auto read = [&](f32(&into)[per_lane], const f32* from, i64 stride) {
#pragma unroll
        for (int k = 0; k < per_lane; ++k)
            into[k] = k * 32 + lane < Features ? from[(k * 32 + lane) * stride] : 0.f;
    };
    const i64 own = (item * heads + head) * Features * columns + column;
    f32 held[per_lane], query[per_lane], key[per_lane];
    read(held, state + own, columns);
    for (i64 token = item * positions; token < (item + 1) * positions; ++token) {
        const i64 row = (token * key_heads + head / (heads / key_heads)) * Features;
        const i64 gate = token * heads + head;
        read(query, queries + row, 1);
        read(key, keys + row, 1);
        f32 recalled = 0, output = 0;
#pragma unroll
        for (int k = 0; k < per_lane; ++k)
            recalled = fmaf(held[k] *= decays[gate], key[k], recalled);
        const f32 change =
            (values[gate * columns + column] - reduce_row<Sum, 32>(recalled)) * rates[gate];
#pragma unroll
        for (int k = 0; k < per_lane; ++k)
            output = fmaf(held[k] = fmaf(key[k], change, held[k]), query[k], output);
        output = reduce_row<Sum, 32>(output);
        if (lane == 0)
            result[gate * columns + column] = output;
    }
#pragma unroll
    for (int k = 0; k < per_lane; ++k)
        if (k * 32 + lane < Features)
            result[batch * positions * heads * columns + own + (k * 32 + lane) * columns] = held[k];
}
