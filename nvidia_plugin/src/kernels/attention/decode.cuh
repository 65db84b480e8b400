// Attention for one or a few queries without tensor cores. It
// needs rows of features that are multiples of 8 and aligned to 16 bytes.
#pragma once

#include "attention/common.cuh"

/// A block takes one query. A few neighbouring lanes share each key, 8 features to a lane, and
/// these groups walk the keys side by side.
template <class Config> DEVICE void decode_attention(const AttentionArguments& args) {
    using T = typename Config::Element;
    constexpr int features = Config::features, value_features = Config::value_features;
    constexpr int widest = features > value_features ? features : value_features;
    constexpr int width = widest > 128 ? 32 : widest > 64 ? 16 : widest > 32 ? 8 : 4;
    constexpr int groups = decode_attention_threads / width, in_flight = 4;
    __shared__ f32 peaks[groups], totals[groups], outputs[groups][value_features];

    const AttentionBlock<Config, 1> block(args, args.splits);
    const int group = threadIdx.x / width, column = threadIdx.x % width * 8;
    // Spare lanes repeat the last features.
    const int key_column = minimum(column, features - 8),
              value_column = minimum(column, value_features - 8);
    const Pack<T, 8> query = load<8>(block.row_in(args.query, 0) + key_column);
    const auto* mask = block.template row_in<typename Config::Mask>(block.mask, 0);

    RunningSoftmax softmax;
    f32 output[8] = {};
    const auto own = block.template own_keys<groups * in_flight>();
    for (int first = own.begin; first < own.end; first += groups * in_flight) {
        Pack<T, 8> keys[in_flight], values[in_flight];
        f32 addends[in_flight];
#pragma unroll
        for (int n = 0; n < in_flight; ++n) {
            const int position = first + n * groups + group;
            keys[n] = load<8>(block.entry(block.key, position) + key_column);
            values[n] = load<8>(block.entry(block.value, position) + value_column);
            addends[n] = block.addend(mask, position);
        }
#pragma unroll
        for (int n = 0; n < in_flight; ++n) {
            f32 dot = 0.f;
#pragma unroll
            for (int d = 0; d < 8; ++d)
                dot = fmaf(widen(query.at[d]), widen(keys[n].at[d]), dot);
            dot = reduce_row<Sum, width>(column < features ? dot : 0.f);
            const f32 score =
                block.score(dot, addends[n], block.query(0), first + n * groups + group);
            const f32 factor = softmax.raise(score), weight = softmax.weigh(score);
#pragma unroll
            for (int d = 0; d < 8; ++d)
                output[d] = fmaf(weight, widen(values[n].at[d]), output[d] * factor);
        }
    }

    // Each group rescales its share to the peak of all, and the first threads add them up.
    if (column == 0)
        peaks[group] = softmax.peak;
    __syncthreads();
    f32 peak = -infinity();
    for (int other = 0; other < groups; ++other)
        peak = fmaxf(peak, peaks[other]);
    const f32 factor = softmax.raise(peak);
    if (column == 0)
        totals[group] = softmax.total;
#pragma unroll
    for (int d = 0; d < 8; ++d)
        if (column < value_features)
            outputs[group][column + d] = output[d] * factor;
    __syncthreads();
    if (threadIdx.x >= value_features)
        return;
    f32 sum = 0.f, total = 0.f;
    for (int other = 0; other < groups; ++other) {
        sum += outputs[other][threadIdx.x];
        total += totals[other];
    }
    block.finish(0, threadIdx.x, Pack<f32, 1>{{sum}}, peak, total);
}
