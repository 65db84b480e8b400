// Attention on tensor cores, for f16, bf16 and TF32. It needs sm_80, and rows of features that
// are multiples of 8 and aligned to 16 bytes.
#pragma once

#include "attention/common.cuh"
#include "core/tensor_cores.cuh"

/// Rows of features in shared memory.
template <class T, int Features, int Rows> struct FeatureTile {
    /// In 16 bytes. A step of the tensor cores takes two, and an odd pitch spreads eight rows over
    /// all the banks.
    static constexpr int used = Features * sizeof(T) / 16, units = (used + 1) / 2 * 2;
    static constexpr int pitch = (units + 1) * 16, bytes = Rows * pitch;

    /// Starts to copy them, with zeros from row `present` on and past the last feature.
    template <class Source> static DEVICE void fetch(u32 tile, int present, Source source_of) {
#pragma unroll
        for (int first = 0; first < Rows * units; first += attention_threads) {
            // Eight neighbouring lanes write at once: to one row if they can, and else to eight.
            const u32 n = first + threadIdx.x;
            const u32 row = units % 8 ? n % 8 + n / 8 / units * 8 : n / units;
            const u32 unit = (units % 8 ? n / 8 : n) % units;
            if (first + attention_threads <= Rows * units || n < Rows * units)
                copy_async(tile + row * pitch + unit * 16,
                           source_of(row) + minimum<u32>(unit, used - 1) * (16 / sizeof(T)),
                           int(row) < present && unit < used);
        }
    }
};

/// A warp takes 16 rows, whose scores never leave its registers. With 64 `Rows` each warp has its
/// own, and with 16 the warps share the keys of each tile instead.
template <class Config, int Rows, int Tile, int Stages, int SharedBytes>
DEVICE void tensor_attention(const AttentionArguments& args) {
    using T = typename Config::Element;
    using Queries = FeatureTile<T, Config::features, Rows>;
    using Keys = FeatureTile<T, Config::features, Tile>;
    using Values = FeatureTile<T, Config::value_features, Tile>;
    constexpr int parts = 64 / Rows, warp_keys = Tile / parts,
                  stage_bytes = Keys::bytes + Values::bytes;
    constexpr int columns = Values::units * 16 / sizeof(T);
    // Once the keys are done, the warps' results take the place of the tiles.
    constexpr int result_pitch = (columns + 31) / 32 * 32 + 8;
    static_assert(Queries::bytes + Stages * stage_bytes <= SharedBytes &&
                  64 * result_pitch * 4 <= SharedBytes);

    const AttentionBlock<Config, Rows> block(args, args.splits);
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, g = lane / 4, t = lane % 4;
    const int warp_row = warp * 16 % Rows, warp_key = warp * 16 / Rows * warp_keys;
    const u32 queries = shared_offset(dynamic_shared);
    const auto fetch = [&](int first_key, int stage) {
        const u32 keys = queries + Queries::bytes + stage * stage_bytes;
        Keys::fetch(keys, block.keys - first_key,
                    [&](int k) { return block.entry(block.key, first_key + k); });
        Values::fetch(keys + Keys::bytes, block.keys - first_key,
                      [&](int k) { return block.entry(block.value, first_key + k); });
    };
    const auto own = block.template own_keys<Tile>();
    if (Stages == 2 && own.begin < own.end)
        fetch(own.begin, 0);
    Queries::fetch(queries, Rows, [&](int row) { return block.row_in(args.query, row); });
    const typename Config::Mask* masks[2];
    int own_queries[2];
#pragma unroll
    for (int half = 0; half < 2; ++half) {
        masks[half] =
            block.template row_in<typename Config::Mask>(block.mask, warp_row + g + half * 8);
        own_queries[half] = block.query(warp_row + g + half * 8);
    }

    RunningSoftmax softmax[2];
    f32 output[columns / 8][4] = {};
#pragma unroll 1
    for (int first_key = own.begin, stage = 0; first_key < own.end;
         first_key += Tile, stage = (stage + 1) % Stages) {
        if (Stages == 1) {
            __syncthreads();
            fetch(first_key, 0);
        }
        const auto position = [&](int k, int n) {
            return first_key + warp_key + k * 8 + 2 * t + n % 2;
        };
        f32 addends[warp_keys / 8][4], scores[warp_keys / 8][4] = {};
#pragma unroll
        for (int n = 0; n < warp_keys / 2; ++n)
            addends[n / 4][n % 4] = block.addend(masks[n / 2 % 2], position(n / 4, n));
        wait_for_copies();
        __syncthreads();
        if (Stages == 2 && first_key + Tile < own.end)
            fetch(first_key + Tile, 1 - stage);

        const int keys = Queries::bytes + stage * stage_bytes + warp_key * Keys::pitch;
        const int values =
            Queries::bytes + stage * stage_bytes + Keys::bytes + warp_key * Values::pitch;
        constexpr int at_once = warp_keys == 8 ? 1 : 2;
#pragma unroll
        for (int byte = 0; byte < Keys::units * 16; byte += 32) {
            u32 a[4], b[2 * at_once];
            load_matrices(a, queries + (warp_row + lane % 16) * Queries::pitch + byte +
                                 lane / 16 * 16);
            round_for_mma<T>(a);
#pragma unroll
            for (int k = 0; k < warp_keys / 8; k += at_once) {
                const int key = (k + lane / 16 % at_once) * 8 + lane % 8;
                load_matrices(b, queries + keys + key * Keys::pitch + byte + lane / 8 % 2 * 16);
                round_for_mma<T>(b);
#pragma unroll
                for (int n = 0; n < at_once; ++n)
                    multiply_add<T>(scores[k + n], a, b[2 * n], b[2 * n + 1]);
            }
        }

        f32 peaks[2] = {-infinity(), -infinity()};
#pragma unroll
        for (int n = 0; n < warp_keys / 2; ++n) {
            f32& score = scores[n / 4][n % 4];
            score = block.score(score, addends[n / 4][n % 4], own_queries[n / 2 % 2],
                                position(n / 4, n));
            peaks[n / 2 % 2] = fmaxf(peaks[n / 2 % 2], score);
        }
        const f32 factors[2] = {softmax[0].raise(reduce_row<Max, 4>(peaks[0])),
                                softmax[1].raise(reduce_row<Max, 4>(peaks[1]))};
#pragma unroll
        for (int n = 0; n < columns / 2; ++n)
            output[n / 4][n % 4] *= factors[n / 2 % 2];
        const auto weight = [&](int k, int n) { return softmax[n / 2].weigh(scores[k][n]); };

        if constexpr (is_same<T, f32>) {
            // A lane has the weights of keys 2t and 2t + 1, which so stand for words t and t + 4.
#pragma unroll
            for (int k = 0; k < warp_keys / 8; ++k) {
                u32 a[4] = {__float_as_uint(weight(k, 0)), __float_as_uint(weight(k, 2)),
                            __float_as_uint(weight(k, 1)), __float_as_uint(weight(k, 3))};
                round_for_mma<T>(a);
                const u32* value = reinterpret_cast<const u32*>(dynamic_shared + values +
                                                                (k * 8 + 2 * t) * Values::pitch) +
                                   g;
#pragma unroll
                for (int j = 0; j < columns / 8; ++j) {
                    u32 b[2] = {value[j * 8], value[j * 8 + Values::pitch / 4]};
                    round_for_mma<T>(b);
                    multiply_add<T>(output[j], a, b[0], b[1]);
                }
            }
        } else {
#pragma unroll
            for (int k = 0; k < warp_keys / 8; k += 2) {
                u32 a[4], b[4];
#pragma unroll
                for (int n = 0; n < 4; ++n) {
                    const f32 low = weight(k + n / 2, n % 2 * 2);
                    a[n] = pair_of<T>(low, weight(k + n / 2, n % 2 * 2 + 1));
                }
#pragma unroll
                for (int j = 0; j < columns / 8; j += 2) {
                    load_transposed(b, queries + values + (k * 8 + lane % 16) * Values::pitch +
                                           (j + lane / 16) * 16);
                    multiply_add<T>(output[j], a, b[0], b[1]);
                    multiply_add<T>(output[j + 1], a, b[2], b[3]);
                }
            }
        }
    }

    wait_for_copies();
    __syncthreads();
    // Each warp's 16 rows of sums, with their peaks and totals in the padding.
    const auto result = [](int row) {
        return reinterpret_cast<f32*>(dynamic_shared) + row * result_pitch;
    };
#pragma unroll
    for (int half = 0; half < 2; ++half) {
        f32* const row = result(warp * 16 + half * 8 + g) + 2 * t;
#pragma unroll
        for (int j = 0; j < columns / 8; ++j)
            store(row + j * 8, Pack<f32, 2>{{output[j][2 * half], output[j][2 * half + 1]}});
        store(row + columns,
              Pack<f32, 2>{{softmax[half].peak, reduce_row<Sum, 4>(softmax[half].total)}});
    }
    __syncthreads();
    constexpr int packs = Config::value_features / 4;
    for (u32 n = threadIdx.x; n < Rows * packs && block.has(n / packs); n += attention_threads) {
        RunningSoftmax whole;
        Pack<f32, 4> sums = {};
#pragma unroll
        for (int part = 0; part < parts; ++part) {
            const f32* const row = result(part * 16 + n / packs);
            const auto both = load<2>(row + columns);
            whole.join(sums, load<4>(row + n % packs * 4), both.at[0], both.at[1]);
        }
        block.finish(n / packs, n % packs * 4, sums, whole.peak, whole.total);
    }
}
