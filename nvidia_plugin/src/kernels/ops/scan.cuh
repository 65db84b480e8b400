// Running sums of rows. The order of additions is fixed, so results repeat bit for bit.
#pragma once

#include "core/flat_grid.cuh"

/// A warp's running sums from `carry`, with packs of `Width` in each lane.
template <int Width, class Out, class In, class T>
DEVICE void scan_chunk(Out* result, const In* data, i64 begin, i64 end, T carry) {
    const int lane = threadIdx.x % 32;
#pragma unroll 2
    for (i64 start = begin; start < end; start += 32 * Width) {
        const i64 first = start + lane * Width;
        const auto terms = load<Width>(data + minimum(first, end - Width));
        T own[Width], total = T(0);
#pragma unroll
        for (int k = 0; k < Width; ++k)
            own[k] = total += first < end ? T(widen(terms.at[k])) : T(0);
        // A butterfly: `total` grows to cover the warp, and `before` the lanes below this one.
        T before = T(0);
#pragma unroll
        for (int distance = 1; distance < 32; distance *= 2) {
            const T other = exchange(total, distance);
            if (lane & distance)
                before += other;
            total += other;
        }
        Pack<Out, Width> sums;
#pragma unroll
        for (int k = 0; k < Width; ++k)
            sums.at[k] = narrow<Out>(carry + before + own[k]);
        if (first < end)
            store(result + first, sums);
        carry += total;
    }
}

/// Each warp takes one chunk of a row. Where rows have several, a first pass leaves their totals in
/// the scratch.
template <class Out, class In>
DEVICE void scan_rows(Out* result, const In* data, void* scratch, i64 rows, i64 length, i64 chunk,
                      i64 pass = 0) {
    using T = decltype(wrapping(widen(Out())));
    const i64 chunks = (length + chunk - 1) / chunk, warp = thread_number() / 32;
    if (warp >= rows * chunks)
        return;
    const int lane = threadIdx.x % 32;
    const i64 row_start = warp / chunks * length, begin = row_start + warp % chunks * chunk;
    const i64 end = minimum(begin + chunk, row_start + length);
    T* totals = static_cast<T*>(scratch);

    T carry = T(0);
    if (chunks > 1 && pass == 0) {
        for (i64 k = begin + lane; k < end; k += 32)
            carry += T(widen(data[k]));
        carry = reduce_row<Sum, 32>(carry);
        if (lane == 0)
            totals[warp] = carry;
        return;
    }
    if (chunks > 1) {
        for (i64 k = warp - warp % chunks + lane; k < warp; k += 32)
            carry += totals[k];
        carry = reduce_row<Sum, 32>(carry);
    }
    if (length % 4 == 0)
        scan_chunk<4>(result, data, begin, end, carry);
    else
        scan_chunk<1>(result, data, begin, end, carry);
}
