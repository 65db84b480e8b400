// A few rows of data times weights that are read once, and may stay packed.
#pragma once

#include "gemm/product.cuh"
#include "gemm/weights.cuh"

extern __shared__ __align__(16) char staged_rows[];

/// A team of threads takes a pair of columns at a time. Each thread has `Batch` chunks of both
/// under way while it works on those before.
template <class T, u32 Columns, u32 Taps, u32 Channels, int Distance, int MostRows, int Threads,
          int Team, int Chunk, int Batch, bool Staged, class Weights, class Data, class Finish>
DEVICE void vector_product(Weights weights, u32 rows, Data data, Finish finish) {
    constexpr u32 depth = Taps * Channels, pairs = (Columns + 1) / 2, stride = Batch * Team * Chunk;
    // The gap spreads the chunks of neighbouring threads over all the banks.
    constexpr int gap = Chunk * sizeof(T) > 16 ? 16 / sizeof(T) : 0;
    const auto staged = [&](u32 row) {
        return StagedRow<T, Chunk, gap>{reinterpret_cast<T*>(staged_rows) +
                                        row * (depth + depth / Chunk * gap)};
    };
    const u32 member = threadIdx.x % Team, teams = gridDim.x * (Threads / Team);
    const auto column_of = [](u32 pair, int side) {
        return first_of_pair<Distance>(pair) + side * (Distance ? Distance : 1);
    };
    // Spare threads repeat the last column or chunk, since all must reach the shuffles.
    const auto place = [&](u32 first, int n) { return first + (n * Team + member) * Chunk; };
    struct Fetched {
        typename Weights::Loaded at[Batch][2];
    };
    const auto fetch = [&](u32 pair, u32 first) {
        Fetched fetched;
#pragma unroll
        for (int n = 0; n < 2 * Batch; ++n)
            fetched.at[n / 2][n % 2] = weights.fetch(minimum(column_of(pair, n % 2), Columns - 1),
                                                     minimum(place(first, n / 2), depth - Chunk));
        return fetched;
    };

    u32 block_pair = blockIdx.x * (Threads / Team);
    Fetched next = fetch(block_pair + threadIdx.x / Team, 0);
    weights.prepare();
    wait_for_earlier_kernels();
    if constexpr (Staged) {
        constexpr int team = Threads / MostRows;
        const u32 row = threadIdx.x / team;
        data(minimum(row, rows - 1), threadIdx.x % team, blockIdx.x == 0 && row < rows,
             staged(row));
        __syncthreads();
    }

#pragma unroll 1
    for (; block_pair < pairs; block_pair += teams) {
        const u32 pair = block_pair + threadIdx.x / Team;
        f32 totals[MostRows][2] = {};
#pragma unroll 1
        for (u32 first = 0; first < depth; first += stride) {
            const Fetched now = next;
            const bool last = first + stride >= depth;
            if (!last || block_pair + teams < pairs)
                next = fetch(last ? pair + teams : pair, last ? 0 : first + stride);
#pragma unroll
            for (int n = 0; n < Batch; ++n) {
                const u32 k = minimum(place(first, n), depth - Chunk);
#pragma unroll
                for (int row = 0; row < MostRows; ++row) {
                    if (MostRows > 1 && row >= rows)
                        break;
                    Located<T> source{nullptr, true};
                    if constexpr (Staged)
                        source.address = staged(row).at(k);
                    else
                        source = data(row, k / Channels, k % Channels);
                    const auto x = load<Chunk>(source.address);
#pragma unroll
                    for (int side = 0; side < 2; ++side) {
                        f32 dot = 0;
#pragma unroll
                        for (int j = 0; j < Chunk; ++j)
                            dot = fmaf(widen(x.at[j]), weights.unscaled(now.at[n][side], j), dot);
                        if (source.present && place(first, n) < depth)
                            totals[row][side] =
                                fmaf(dot, weights.scale(now.at[n][side]), totals[row][side]);
                    }
                }
            }
        }

        // Each of the first threads finishes one result.
        Pack<f32, 1> product = {}, partner = {};
#pragma unroll
        for (int row = 0; row < MostRows; ++row)
            if (MostRows == 1 || row < rows) {
                const f32 low = reduce_row<Sum, Team>(totals[row][0]);
                const f32 high = reduce_row<Sum, Team>(totals[row][1]);
                if (member / 2 == row) {
                    product.at[0] = member % 2 ? high : low;
                    partner.at[0] = member % 2 ? low : high;
                }
            }
        static_assert(Team >= 2 * MostRows);
        if (member / 2 < rows && column_of(pair, member % 2) < Columns)
            finish(member / 2, column_of(pair, member % 2), product, partner);
    }
}
