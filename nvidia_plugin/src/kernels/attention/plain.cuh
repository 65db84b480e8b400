// Attention in f32 arithmetic. It serves strict precision, and checks the tensor-core kernel.
#pragma once

#include "attention/common.cuh"

/// Each warp takes a few rows. A lane takes one key of a tile, then some output features.
template <class Config, int Rows> DEVICE void plain_attention(const AttentionArguments& args) {
    constexpr int features = Config::features, value_features = Config::value_features;
    constexpr int tile = 32, warps = attention_threads / 32, warp_rows = Rows / warps;
    constexpr int lane_features = (value_features + 31) / 32;
    constexpr int widest = features > lane_features * 32 ? features : lane_features * 32;
    __shared__ f32 queries[Rows][features];
    // Keys, and then values. An odd row length spreads the lanes' keys over the banks.
    __shared__ f32 entries[tile][widest | 1];
    __shared__ f32 weights[Rows][tile];

    const AttentionBlock<Config, Rows> block(args, 1);
    const int lane = threadIdx.x % 32, first = threadIdx.x / 32 * warp_rows;
    const auto load_tile = [&](const AttentionOperand& operand, int first_key, int length,
                               int filled) {
        __syncthreads();
#pragma unroll
        for (int k = 0; k < tile / warps; ++k) {
            const int key = k * warps + threadIdx.x / 32;
            const auto* entry = block.entry(operand, first_key + key);
#pragma unroll
            for (int d = 0; d < filled; d += 32) {
                const f32 x = widen(entry[minimum(d + lane, length - 1)]);
                if (d + lane < filled)
                    entries[key][d + lane] = first_key + key < block.keys ? x : 0.f;
            }
        }
        __syncthreads();
    };
    const typename Config::Mask* masks[warp_rows];
#pragma unroll
    for (int q = 0; q < warp_rows; ++q) {
        masks[q] = block.template row_in<typename Config::Mask>(block.mask, first + q);
        for (int d = lane; d < features; d += 32)
            queries[first + q][d] = widen(block.row_in(args.query, first + q)[d]);
    }

    RunningSoftmax softmax[warp_rows];
    f32 output[warp_rows][lane_features] = {};
    const int end = block.template own_keys<tile>().end;
    for (int first_key = 0; first_key < end; first_key += tile) {
        f32 dots[warp_rows] = {}, addends[warp_rows];
#pragma unroll
        for (int q = 0; q < warp_rows; ++q)
            addends[q] = block.addend(masks[q], first_key + lane);
        load_tile(block.key, first_key, features, features);
        for (int d = 0; d < features; ++d)
#pragma unroll
            for (int q = 0; q < warp_rows; ++q)
                dots[q] = fmaf(queries[first + q][d], entries[lane][d], dots[q]);
#pragma unroll
        for (int q = 0; q < warp_rows; ++q) {
            const f32 score =
                block.score(dots[q], addends[q], block.query(first + q), first_key + lane);
            const f32 factor = softmax[q].raise(reduce_row<Max, 32>(score));
            weights[first + q][lane] = softmax[q].weigh(score);
#pragma unroll
            for (int j = 0; j < lane_features; ++j)
                output[q][j] *= factor;
        }

        load_tile(block.value, first_key, value_features, lane_features * 32);
        for (int k = 0; k < tile; ++k)
#pragma unroll
            for (int q = 0; q < warp_rows; ++q)
#pragma unroll
                for (int j = 0; j < lane_features; ++j)
                    output[q][j] =
                        fmaf(weights[first + q][k], entries[k][j * 32 + lane], output[q][j]);
    }

#pragma unroll
    for (int q = 0; q < warp_rows; ++q) {
        const f32 total = reduce_row<Sum, 32>(softmax[q].total);
#pragma unroll
        for (int j = 0; j < lane_features; ++j)
            if (block.has(first + q) && j * 32 + lane < value_features)
                block.write(first + q, j * 32 + lane, Pack<f32, 1>{{output[q][j]}}, total);
    }
}
