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

/// One array for all the calls of a kernel that need so many bytes.
template <int Bytes> DEVICE void* shared_cells() {
    __shared__ __align__(16) char cells[Bytes];
    return cells;
}

/// Thread `member * Lanes + lane` has totals for a pack of neighbouring columns. Gives it those of
/// all `Team` members, and of the `Group` columns to which each belongs.
template <class Op, int Lanes, int Team, int Group, class T, int Width>
DEVICE void reduce_columns(T (&totals)[Width]) {
    constexpr int columns = Lanes * Width, cells = columns * Team;
    // Each stripe of threads sums every few members, as one thread would take long for all.
    constexpr int stripes = Team >= 32 ? 8 : 1;
    T* const shared = static_cast<T*>(shared_cells<cells * sizeof(T)>());
    const bool is_member = threadIdx.x < Lanes * Team;
#pragma unroll
    for (int element = 0; element < Width && is_member; ++element)
        shared[threadIdx.x * Width + element] = totals[element];
    const auto fold = [&](int kept, int all) {
        __syncthreads();
        for (u32 own = threadIdx.x; own < kept; own += blockDim.x) {
            T total = shared[own];
            for (u32 other = own + kept; other < all; other += kept)
                total = Op::apply(total, shared[other]);
            shared[own] = total;
        }
    };
    if (stripes > 1)
        fold(stripes * columns, cells);
    fold(columns, stripes > 1 ? stripes * columns : cells);
    __syncthreads();
    if constexpr (Group > 1) {
        for (u32 first = threadIdx.x * Group; first < columns; first += blockDim.x * Group)
            for (int k = 1; k < Group; ++k)
                shared[first] = Op::apply(shared[first], shared[first + k]);
        __syncthreads();
    }
#pragma unroll
    for (int element = 0; element < Width; ++element)
        totals[element] = shared[(threadIdx.x % Lanes * Width + element) / Group * Group];
    // The next reduction writes the same array.
    __syncthreads();
}

template <class Op, int Lanes, int Team, int Group, class T> DEVICE void reduce_columns(T& total) {
    T totals[] = {total};
    reduce_columns<Op, Lanes, Team, Group>(totals);
    total = totals[0];
}

/// A chunk's sum of exp(x - its own largest), as one of exp(x - the row's largest).
template <class T> DEVICE T rescaled(T sum, T own_largest, T largest) {
    if (own_largest == largest)
        return sum;
    return own_largest == lowest<T>() ? T(0) : sum * exp(own_largest - largest);
}

/// A chunk's sum of squares around its own mean, as one around the row's mean.
template <class T> DEVICE T recentred(T squares, T own_sum, T sum, T own_terms, T terms) {
    return own_terms == 0 ? T(0) : squares + own_terms * square(own_sum / own_terms - sum / terms);
}
