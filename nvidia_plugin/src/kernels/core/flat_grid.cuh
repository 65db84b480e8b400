// For kernels that give each thread one item.
#pragma once

#include "core/reduce.cuh"

DEVICE i64 thread_number() { return i64(blockIdx.x) * blockDim.x + threadIdx.x; }

/// The first position in [0, length) that fails `precedes`, which holds on a prefix.
template <class Test> DEVICE i64 partition_point(i64 length, Test precedes) {
    i64 low = 0;
    for (i64 high = length; low < high;) {
        const i64 middle = (low + high) / 2;
        if (precedes(middle))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
