// Attention on tensor cores, for f16, bf16 and TF32. It needs sm_80, and rows of features that
// are multiples of 8 and aligned to 16 bytes.
#pragma once

#include "attention/common.cuh"

/// Two elements that are neighbours along the summed axis.
template <class T> using Pair = Pack<T, 2>;

template <class T> DEVICE u32 packed(const Pair<T>& pair) {
    return pair.at[0].bits | u32(pair.at[1].bits) << 16;
}

/// c[16 x 8] += a[16 x 16] b[16 x 8]. With g = lane / 4 and t = lane % 4, a lane holds
///   a: rows g, g + 8, g, g + 8 at columns 2t, 2t, 2t + 8, 2t + 8;
///   b: column g at rows 2t, 2t + 8;
///   c: rows g, g, g + 8, g + 8 at columns 2t, 2t + 1, 2t, 2t + 1.
template <class T>
DEVICE void multiply_add(f32 (&c)[4], const Pair<T> (&a)[4], const Pair<T> (&b)[2]) {
    if constexpr (is_same<T, f32>) {
        // TF32 pairs positions t and t + 4. Renumbering a's and b's alike leaves the sum the same.
#pragma unroll
        for (int half = 0; half < 2; ++half) {
            const Pair<T>&upper = a[2 * half], &lower = a[2 * half + 1];
            const u32 left[4] = {ptx_f32_to_tf32(upper.at[0]), ptx_f32_to_tf32(lower.at[0]),
                                 ptx_f32_to_tf32(upper.at[1]), ptx_f32_to_tf32(lower.at[1])};
            const u32 right[2] = {ptx_f32_to_tf32(b[half].at[0]), ptx_f32_to_tf32(b[half].at[1])};
            ptx_mma_m16n8k8_tf32(c, left, right);
        }
    } else {
        const u32 left[4] = {packed(a[0]), packed(a[1]), packed(a[2]), packed(a[3])};
        const u32 right[2] = {packed(b[0]), packed(b[1])};
        if constexpr (is_same<T, f16>)
            ptx_mma_m16n8k16_f16(c, left, right);
        else
            ptx_mma_m16n8k16_bf16(c, left, right);
    }
}

/// Copies keys or values to shared memory, with zeros past the last key and the last feature.
template <int Features, class Block, class T, int Rows, int Width>
DEVICE void load_tile(T (&tile)[Rows][Width], const Block& block, const AttentionOperand& operand,
                      int first_key) {
    constexpr int unit = 16 / sizeof(T), units = (Features + 15) / 16 * 16 / unit;
#pragma unroll
    for (int first = 0; first < Rows * units; first += attention_threads) {
        const int n = first + threadIdx.x, row = n / units, column = n % units * unit;
        Pack<T, unit> elements = {};
        if (row < Rows && first_key + row < block.keys && column < Features)
            elements = load<unit>(block.row(operand, first_key + row) + column);
        if (row < Rows)
            store(&tile[row][column], elements);
    }
}

/// Each warp takes 16 queries, whose scores never leave its registers.
template <class Config> DEVICE void tensor_attention(const AttentionArguments& args) {
    using T = typename Config::Element;
    constexpr int features = Config::features, value_features = Config::value_features;
    constexpr int depth = (features + 15) / 16, tile = 128 / sizeof(T);
    // The padding spreads a fragment's rows over the banks.
    alignas(16) __shared__ T keys[tile][depth * 16 + 8];
    alignas(16) __shared__ T values[tile][(value_features + 15) / 16 * 16 + 16 / sizeof(T)];

    const AttentionBlock<Config, tensor_attention_queries> block(args);
    const int g = threadIdx.x % 32 / 4, t = threadIdx.x % 4;
    const int upper_query = block.first_query + threadIdx.x / 32 * 16 + g;

    Pair<T> query[depth][4] = {};
#pragma unroll
    for (int d = 0; d < depth; ++d)
#pragma unroll
        for (int n = 0; n < 4; ++n)
            if (d * 16 + n / 2 * 8 < features)
                query[d][n] =
                    load<2>(block.row(args.query, block.valid_query(upper_query + n % 2 * 8)) +
                            d * 16 + n / 2 * 8 + 2 * t);

    RunningSoftmax softmax[2];
    f32 output[value_features / 8][4] = {};
    for (int first_key = 0; first_key < block.keys_needed(); first_key += tile) {
        load_tile<features>(keys, block, block.key, first_key);
        load_tile<value_features>(values, block, block.value, first_key);
        __syncthreads();

        f32 scores[tile / 8][4] = {};
        f32 peak[2] = {-infinity(), -infinity()};
#pragma unroll
        for (int k = 0; k < tile / 8; ++k) {
#pragma unroll
            for (int d = 0; d < depth; ++d) {
                const T* key = &keys[k * 8 + g][d * 16 + 2 * t];
                const Pair<T> fragment[2] = {load<2>(key), load<2>(key + 8)};
                multiply_add(scores[k], query[d], fragment);
            }
#pragma unroll
            for (int n = 0; n < 4; ++n) {
                scores[k][n] = block.score(scores[k][n], upper_query + n / 2 * 8,
                                           first_key + k * 8 + 2 * t + n % 2);
                peak[n / 2] = fmaxf(peak[n / 2], scores[k][n]);
            }
        }

        const f32 factor[2] = {softmax[0].raise(reduce_row<Max, 4>(peak[0])),
                               softmax[1].raise(reduce_row<Max, 4>(peak[1]))};
#pragma unroll
        for (int j = 0; j < value_features / 8; ++j)
#pragma unroll
            for (int n = 0; n < 4; ++n)
                output[j][n] *= factor[n / 2];

#pragma unroll
        for (int k = 0; k < tile / 16; ++k) {
            Pair<T> weights[4];
#pragma unroll
            for (int n = 0; n < 8; ++n)
                weights[n / 2].at[n % 2] =
                    narrow<T>(softmax[n / 2 % 2].weigh(scores[2 * k + n / 4][n % 4]));
#pragma unroll
            for (int j = 0; j < value_features / 8; ++j) {
                const int row = k * 16 + 2 * t, column = j * 8 + g;
                const Pair<T> fragment[2] = {{{values[row][column], values[row + 1][column]}},
                                             {{values[row + 8][column], values[row + 9][column]}}};
                multiply_add(output[j], weights, fragment);
            }
        }
        __syncthreads();
    }

#pragma unroll
    for (int half = 0; half < 2; ++half) {
        const f32 factor = block.normaliser(reduce_row<Sum, 4>(softmax[half].total));
        if (upper_query + half * 8 >= args.queries)
            continue;
#pragma unroll
        for (int j = 0; j < value_features / 8; ++j)
            store(block.row(args.output, upper_query + half * 8) + j * 8 + 2 * t,
                  Pair<T>{{narrow<T>(output[j][2 * half] * factor),
                           narrow<T>(output[j][2 * half + 1] * factor)}});
    }
}
