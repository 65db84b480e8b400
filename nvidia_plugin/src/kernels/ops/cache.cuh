// Moves a cache to memory of another capacity, and reorders its batch for beam search.
#pragma once

#include "core/types.cuh"

template <class Unit> DEVICE void copy_units(u8* to, const u8* from, i64 bytes) {
    for (i64 k = threadIdx.x; k < bytes / i64(sizeof(Unit)); k += blockDim.x)
        reinterpret_cast<Unit*>(to)[k] = reinterpret_cast<const Unit*>(from)[k];
}

/// A cache is runs of `used` bytes, a pitch apart. Item b of the batch has `runs_per_item` of them,
/// and comes from item order[b]. A block copies one chunk of one run.
DEVICE void move_cache(u8* to, const u8* from, const i64* order, i64 runs_per_item, i64 to_pitch,
                       i64 from_pitch, i64 used, i64 chunk) {
    const i64 chunks = (used + chunk - 1) / chunk, run = blockIdx.x / chunks;
    const i64 start = blockIdx.x % chunks * chunk,
              bytes = used - start < chunk ? used - start : chunk;
    const i64 source =
        order ? order[run / runs_per_item] * runs_per_item + run % runs_per_item : run;
    to += run * to_pitch + start;
    from += source * from_pitch + start;
    if ((to_pitch | from_pitch | used) % 16 == 0)
        copy_units<Pack<u32, 4>>(to, from, bytes);
    else
        copy_units<u8>(to, from, bytes);
}
