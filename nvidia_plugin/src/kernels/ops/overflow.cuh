// Looks for an infinity or a NaN in a result that no kernel of ours may read.
#pragma once

#include "core/flat_grid.cuh"

/// The tensor is `packs` packs of `Width` elements, in rows of `Row` packs that are `Pitch` apart.
template <int Width, i64 Row, i64 Pitch>
DEVICE void find_overflow(const f16* tensor, i64 packs, u32* flag) {
    const i64 own = thread_number();
    if (own >= packs)
        return;
    const auto pack = load<Width>(tensor + (own / Row * Pitch + own % Row) * Width);
    bool overflowed = false;
#pragma unroll
    for (const f16 x : pack.at)
        overflowed |= (x.bits & 0x7c00) == 0x7c00;
    report_overflow(overflowed, flag);
}
