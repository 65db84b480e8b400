// Reductions across the threads of a row. The order is fixed, so results repeat bit for bit.
#pragma once

#include "core/math.cuh"

struct Sum {
    template <class T> static DEVICE T identity() { return T(0); }
    template <class T> static DEVICE T apply(T a, T b) { return add(a, b); }
};

struct Product {
    template <class T> static DEVICE T identity() { return T(1); }
    template <class T> static DEVICE T apply(T a, T b) { return multiply(a, b); }
};

struct Max {
    template <class T> static DEVICE T identity() { return lowest<T>(); }
    template <class T> static DEVICE T apply(T a, T b) { return maximum(a, b); }
};

struct Min {
    template <class T> static DEVICE T identity() { return highest<T>(); }
    template <class T> static DEVICE T apply(T a, T b) { return minimum(a, b); }
};

template <class T> DEVICE T exchange(T x, int distance) {
    if constexpr (sizeof(T) < 4)
        return T(__shfl_xor_sync(0xffffffff, i32(x), distance));
    else
        return __shfl_xor_sync(0xffffffff, x, distance);
}

/// Gives every thread the result of its row. A row is a power of two of lanes within a warp, or a
/// whole block.
template <class Op, int Threads, class T> DEVICE T reduce_row(T x) {
#pragma unroll
    for (int distance = (Threads < 32 ? Threads : 32) / 2; distance > 0; distance /= 2)
        x = Op::apply(x, exchange(x, distance));
    if constexpr (Threads > 32) {
        __shared__ T of_warp[Threads / 32];
        if (threadIdx.x % 32 == 0)
            of_warp[threadIdx.x / 32] = x;
        __syncthreads();
        x = of_warp[0];
#pragma unroll
        for (int warp = 1; warp < Threads / 32; ++warp)
            x = Op::apply(x, of_warp[warp]);
        // The next reduction writes the same array.
        __syncthreads();
    }
    return x;
}
