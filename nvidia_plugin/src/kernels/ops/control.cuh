// Decides the conditional nodes of a CUDA Graph.
#pragma once

#include "core/types.cuh"

extern "C" __device__ void cudaGraphSetConditional(u64 handle, u32 value);

/// For a branch, `turn` is null. A loop starts it at 0, or else `advances` it. A null `condition`
/// holds, and negative `trips` are no limit. The flags are in the host's memory.
DEVICE void decide(u64 handle, const u8* condition, i64 wanted, i64* turn, i64 advances,
                   const i64* trips, const volatile u32* cancelled, u32* endless) {
    bool goes = !condition || (*condition != 0) == wanted;
    if (turn) {
        *turn = advances ? *turn + 1 : 0;
        goes = goes && u64(*turn) < u64(*trips) && *cancelled == 0;
        if (goes && !condition && *trips < 0) {
            *endless = 1;
            goes = false;
        }
    }
    cudaGraphSetConditional(handle, goes);
}
