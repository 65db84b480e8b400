// Running sums of rows. The order of additions is fixed, so results repeat bit for bit.
#pragma once

#include "core/flat_grid.cuh"

/// Each warp takes one chunk of a row. Where rows have several, a first pass leaves their totals in
/// the scratch.
template <class Out, class In>
DEVICE void scan_rows(Out* result, const In* data, void* scratch, i64 rows, i64 length, i64 chunk,
                      i64 pass = 0) {
    using T = decltype(wrapping(widen(Out())));
    constexpr int per_lane = 4;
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
    for (i64 start = begin; start < end; start += 32 * per_lane) {
        const i64 first = start + lane * per_lane;
        const bool is_pack = length % per_lane == 0 && first < end;
        Pack<In, per_lane> terms = {};
        if (is_pack)
            terms = load<per_lane>(data + first);
        else
            for (int k = 0; k < per_lane; ++k)
                terms.at[k] = first + k < end ? data[first + k] : In{};
        T own[per_lane], total = T(0);
#pragma unroll
        for (int k = 0; k < per_lane; ++k)
            own[k] = total += T(widen(terms.at[k]));
        // A butterfly: `total` grows to cover the warp, and `before` the lanes below this one.
        T before = T(0);
#pragma unroll
        for (int distance = 1; distance < 32; distance *= 2) {
            const T other = exchange(total, distance);
            if (lane & distance)
                before += other;
            total += other;
        }
        Pack<Out, per_lane> sums;
#pragma unroll
        for (int k = 0; k < per_lane; ++k) {
            sums.at[k] = narrow<Out>(carry + before + own[k]);
            if (!is_pack && first + k < end)
                result[first + k] = sums.at[k];
        }
        if (is_pack)
            store(result + first, sums);
        carry += total;
    }
}
