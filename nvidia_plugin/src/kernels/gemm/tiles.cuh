// A product on tensor cores, from sm_80 on, for problems so small that latency counts most.
#pragma once

#include "core/tensor_cores.cuh"
#include "gemm/product.cuh"
#include "gemm/weights.cuh"

/// Spreads `Step` bytes of each row over the threads, `Width` elements at a time, and calls
/// `visit(n, row, element, place)` for a thread's nth. A pitch of one more 16 in shared memory
/// spreads eight rows over all the banks.
template <class T, int Rows, int Step, int Width, int Threads, class Visit>
DEVICE void for_each_unit(Visit visit) {
    constexpr int bytes = Width * sizeof(T), units = Step / bytes, at_once = Threads / units;
    const u32 unit = threadIdx.x % units;
#pragma unroll
    for (int n = 0; n * at_once < Rows; ++n) {
        const u32 row = n * at_once + threadIdx.x / units;
        if ((n + 1) * at_once <= Rows || row < Rows)
            visit(n, row, unit * Width, row * (Step + 16) + unit * bytes);
    }
}

/// A block takes `Rows` by `Columns` results, and a warp up to 32 by 32 of those. `Parts` warps
/// share the depth of each `Step` bytes, and the `Split` blocks of a cluster share the steps.
/// With a `DataWidth` of 0, the block stages its rows whole.
template <class T, u32 AllColumns, u32 Taps, u32 Channels, int Distance, int Rows, int Columns,
          int Parts, int Step, int Stages, int Split, int DataWidth, int WeightWidth, int Width,
          int SharedBytes, class Weights, class Data, class Finish>
DEVICE void tiled_product(Weights weights, u32 all_rows, Data data, Finish finish) {
    constexpr bool staged = DataWidth == 0;
    constexpr int warp_rows = Rows < 32 ? Rows : 32, across = Columns / 32;
    constexpr int tile_warps = Rows / warp_rows * across, threads = 32 * tile_warps * Parts;
    constexpr u32 depth = Taps * Channels, step = Step / sizeof(T);
    constexpr int turns = ((depth + step - 1) / step + Split - 1) / Split;
    constexpr int pitch = Step + 16, data_pitch = staged ? turns * Step + 16 : pitch;
    constexpr int weight_bytes = Stages * Columns * pitch, result_pitch = Columns + 8;
    static_assert(weight_bytes + Rows * data_pitch * (staged ? 1 : Stages) <= SharedBytes &&
                  Parts * Rows * result_pitch * 4 <= SharedBytes);

    constexpr u32 column_tiles = (AllColumns + Columns - 1) / Columns;
    const u32 rank = blockIdx.x % Split, column_tile = blockIdx.x / Split % column_tiles;
    const u32 first_row = blockIdx.x / Split / column_tiles * Rows;
    const auto column_in = [&](u32 slot) {
        if (Distance == 0)
            return column_tile * Columns + slot;
        return first_of_pair<Distance>(column_tile * Columns / 2 + slot % (Columns / 2)) +
               slot / (Columns / 2) * Distance;
    };
    const u32 shared = shared_offset(dynamic_shared);
    const auto depth_at = [&](int turn, u32 element) {
        return (rank * turns + turn) * step + element;
    };
    // Packed weights pass through registers, and are unpacked once the turn's products are issued.
    typename Weights::Loaded loaded[(Columns * step / WeightWidth + threads - 1) / threads];
    const auto fetch_weights = [&](int turn) {
        for_each_unit<T, Columns, Step, WeightWidth, threads>(
            [&](int n, u32 slot, u32 element, u32 place) {
                const u32 column = minimum(column_in(slot), AllColumns - 1),
                          k = depth_at(turn, element);
                if constexpr (Weights::packed)
                    loaded[n] = weights.fetch(column, minimum(k, depth - WeightWidth));
                else
                    copy_async<WeightWidth * sizeof(T)>(
                        shared + turn % Stages * Columns * pitch + place,
                        weights.weights + u64(column) * depth + minimum(k, depth - WeightWidth),
                        column == column_in(slot) && k < depth);
            });
    };
    const auto unpack_weights = [&](int turn) {
        if constexpr (Weights::packed)
            for_each_unit<T, Columns, Step, WeightWidth, threads>([&](int n, u32, u32 element,
                                                                      u32 place) {
                Pack<T, WeightWidth> numbers;
#pragma unroll
                for (int j = 0; j < WeightWidth; ++j)
                    numbers.at[j] =
                        narrow<T>(depth_at(turn, element) < depth
                                      ? weights.unscaled(loaded[n], j) * weights.scale(loaded[n])
                                      : 0.f);
                store(
                    reinterpret_cast<T*>(dynamic_shared + turn % Stages * Columns * pitch + place),
                    numbers);
            });
    };
    const auto fetch_data = [&](int turn) {
        if constexpr (!staged)
            for_each_unit<T, Rows, Step, DataWidth, threads>(
                [&](int, u32 slot, u32 element, u32 place) {
                    const u32 row = first_row + slot, k = depth_at(turn, element),
                              valid = minimum(k, depth - DataWidth);
                    const Located<T> found =
                        data(minimum(row, all_rows - 1), valid / Channels, valid % Channels);
                    copy_async<DataWidth * sizeof(T)>(
                        shared + weight_bytes + turn % Stages * Rows * pitch + place, found.address,
                        found.present && row < all_rows && k < depth);
                });
    };

    weights.prepare();
    constexpr int ahead = Stages >= turns ? turns : Stages - 1;
#pragma unroll 1
    for (int turn = 0; turn < ahead; ++turn) {
        fetch_weights(turn);
        unpack_weights(turn);
    }
    wait_for_earlier_kernels();
#pragma unroll 1
    for (int turn = 0; turn < ahead; ++turn) {
        fetch_data(turn);
        commit_copies();
    }
    if constexpr (staged) {
        constexpr int team = threads / Rows;
        const u32 slot = threadIdx.x / team, member = threadIdx.x % team, row = first_row + slot;
        T* const target = reinterpret_cast<T*>(dynamic_shared + weight_bytes + slot * data_pitch);
        data(minimum(row, all_rows - 1), member, column_tile == 0 && row < all_rows,
             StagedRow<T>{target});
        for (u32 k = depth + member; k < turns * step; k += team)
            target[k] = T{};
    }

    const u32 lane = threadIdx.x % 32, warp = threadIdx.x / 32, part = warp / tile_warps;
    const u32 warp_row = warp % tile_warps / across * warp_rows, warp_column = warp % across * 32;
    const u32 own_data =
        shared + weight_bytes + (warp_row + lane % 16) * data_pitch + part * 32 + lane / 16 * 16;
    const u32 own_weights =
        shared + (warp_column + lane / 16 * 8 + lane % 8) * pitch + part * 32 + lane / 8 % 2 * 16;
    f32 sums[warp_rows / 16][4][4] = {};
#pragma unroll 1
    for (int turn = 0; turn < turns; ++turn) {
        wait_for_all_copies_but<ahead - 1>();
        __syncthreads();
        if (turn + ahead < turns) {
            fetch_weights(turn + ahead);
            fetch_data(turn + ahead);
        }
        commit_copies();
        const u32 a = own_data + (staged ? turn * Step : turn % Stages * Rows * pitch);
        const u32 b = own_weights + turn % Stages * Columns * pitch;
#pragma unroll
        for (int byte = 0; byte < Step; byte += 32 * Parts) {
            u32 rows[warp_rows / 16][4], columns[2][4];
#pragma unroll
            for (int i = 0; i < warp_rows / 16; ++i) {
                load_matrices(rows[i], a + i * 16 * data_pitch + byte);
                round_for_mma<T>(rows[i]);
            }
#pragma unroll
            for (int j = 0; j < 2; ++j) {
                load_matrices(columns[j], b + j * 16 * pitch + byte);
                round_for_mma<T>(columns[j]);
            }
#pragma unroll
            for (int n = 0; n < warp_rows / 4; ++n)
                multiply_add<T>(sums[n / 4][n % 4], rows[n / 4], columns[n % 4 / 2][n % 2 * 2],
                                columns[n % 4 / 2][n % 2 * 2 + 1]);
        }
        if (turn + ahead < turns)
            unpack_weights(turn + ahead);
    }

    // The sums take the place of the operands, so that the epilogue can work along the rows.
    __syncthreads();
    f32* const results = reinterpret_cast<f32*>(dynamic_shared);
#pragma unroll
    for (int n = 0; n < warp_rows / 2; ++n) {
        const f32* const two = sums[n / 8][n / 2 % 4] + n % 2 * 2;
        const u32 row = part * Rows + warp_row + n / 8 * 16 + n % 2 * 8 + lane / 4;
        store(results + row * result_pitch + warp_column + n / 2 % 4 * 8 + lane % 4 * 2,
              Pack<f32, 2>{{two[0], two[1]}});
    }
    meet_in_cluster<Split>();
    // Always in one order, so that results repeat.
    const auto total = [&](u32 row, u32 slot) {
        Pack<f32, Width> sum = {};
#pragma unroll
        for (int n = 0; n < Split * Parts; ++n) {
            const auto term = load<Width>(in_block_of_cluster<Split>(results, n / Parts) +
                                          (n % Parts * Rows + row) * result_pitch + slot);
#pragma unroll
            for (int element = 0; element < Width; ++element)
                sum.at[element] += term.at[element];
        }
        return sum;
    };
    constexpr int packs = Columns / Width, share = Rows / Split;
#pragma unroll 1
    for (u32 n = threadIdx.x; n < share * packs; n += threads) {
        const u32 row = rank * share + n / packs, slot = n % packs * Width;
        if (first_row + row < all_rows && column_in(slot) < AllColumns)
            finish(first_row + row, column_in(slot), total(row, slot),
                   Distance ? total(row, slot ^ Columns / 2) : Pack<f32, Width>{});
    }
    // No block may leave while another reads its memory.
    if (Split > 1)
        meet_in_cluster<Split>();
}
