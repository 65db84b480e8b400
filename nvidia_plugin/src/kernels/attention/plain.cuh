// Attention in f32 arithmetic. It serves strict precision, and checks the tensor-core kernel.
#pragma once

#include "attention/common.cuh"

/// Each warp takes a few queries. A lane takes one key of a tile, then some output features.
template <class Config> DEVICE void plain_attention(const AttentionArguments& args) {
    constexpr int features = Config::features, value_features = Config::value_features;
    constexpr int tile = 32, warp_queries = plain_attention_queries / (attention_threads / 32);
    constexpr int lane_features = (value_features + 31) / 32;
    __shared__ f32 queries[plain_attention_queries][features];
    // An odd row length spreads the lanes' keys over the banks.
    __shared__ f32 keys[tile][features | 1];
    __shared__ f32 values[tile][lane_features * 32];
    __shared__ f32 weights[plain_attention_queries][tile];

    const AttentionBlock<Config, plain_attention_queries> block(args);
    const int lane = threadIdx.x % 32, first = threadIdx.x / 32 * warp_queries;
    for (int n = threadIdx.x; n < plain_attention_queries * features; n += attention_threads) {
        const int query = block.valid_query(block.first_query + n / features);
        queries[n / features][n % features] = widen(block.row(args.query, query)[n % features]);
    }

    RunningSoftmax softmax[warp_queries];
    f32 output[warp_queries][lane_features] = {};
    for (int first_key = 0; first_key < block.keys_needed(); first_key += tile) {
        for (int k = threadIdx.x / 32; k < tile; k += attention_threads / 32) {
            const bool present = first_key + k < block.keys;
            for (int d = lane; d < features; d += 32)
                keys[k][d] = present ? widen(block.row(block.key, first_key + k)[d]) : 0.f;
            for (int d = lane; d < lane_features * 32; d += 32)
                values[k][d] = present && d < value_features
                                   ? widen(block.row(block.value, first_key + k)[d])
                                   : 0.f;
        }
        __syncthreads();

        f32 dots[warp_queries] = {};
        for (int d = 0; d < features; ++d)
#pragma unroll
            for (int q = 0; q < warp_queries; ++q)
                dots[q] = fmaf(queries[first + q][d], keys[lane][d], dots[q]);
#pragma unroll
        for (int q = 0; q < warp_queries; ++q) {
            const f32 score = block.score(dots[q], block.first_query + first + q, first_key + lane);
            const f32 factor = softmax[q].raise(reduce_row<Max, 32>(score));
            weights[first + q][lane] = softmax[q].weigh(score);
#pragma unroll
            for (int j = 0; j < lane_features; ++j)
                output[q][j] *= factor;
        }
        __syncwarp();

        for (int k = 0; k < tile; ++k)
#pragma unroll
            for (int q = 0; q < warp_queries; ++q)
#pragma unroll
                for (int j = 0; j < lane_features; ++j)
                    output[q][j] =
                        fmaf(weights[first + q][k], values[k][j * 32 + lane], output[q][j]);
        __syncthreads();
    }

#pragma unroll
    for (int q = 0; q < warp_queries; ++q) {
        const f32 factor = block.normaliser(reduce_row<Sum, 32>(softmax[q].total));
        const int query = block.first_query + first + q;
#pragma unroll
        for (int j = 0; j < lane_features; ++j)
            if (query < args.queries && j * 32 + lane < value_features)
                block.row(args.output, query)[j * 32 + lane] =
                    narrow<typename Config::Element>(output[q][j] * factor);
    }
}
