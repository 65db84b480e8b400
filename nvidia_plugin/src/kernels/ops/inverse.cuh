// Gauss-Jordan elimination with partial pivoting. A block inverts one matrix.
#pragma once

#include "core/reduce.cuh"

/// `scratch` holds a working copy of the matrices.
template <int Threads, class T>
DEVICE void invert(T* result, const T* input, void* scratch, i64 n) {
    const i64 first = blockIdx.x * n * n;
    T* const left = static_cast<T*>(scratch) + first;
    T* const right = result + first;
    for (i64 k = threadIdx.x; k < n * n; k += Threads) {
        left[k] = input[first + k];
        right[k] = T(k / n == k % n);
    }
    __syncthreads();
    for (i64 column = 0; column < n; ++column) {
        T largest = -1;
        i64 best = column;
        for (i64 row = column + threadIdx.x; row < n; row += Threads)
            if (fabs(left[row * n + column]) > largest) {
                largest = fabs(left[row * n + column]);
                best = row;
            }
        best = reduce_row<Min, Threads>(largest == reduce_row<Max, Threads>(largest) ? best : n);
        const T pivot = left[best * n + column];
        __syncthreads();
        for (i64 k = threadIdx.x; k < 2 * n; k += Threads) {
            T* const half = k < n ? left + k : right + (k - n);
            const T chosen = half[best * n];
            half[best * n] = half[column * n];
            half[column * n] = chosen / pivot;
        }
        __syncthreads();
        // The pivot's column is only read, and nothing left of it is needed again.
        const i64 remaining = n - column - 1, width = remaining + n;
        for (i64 k = threadIdx.x; k < n * width; k += Threads) {
            const i64 row = k / width, place = k % width;
            T* const half =
                place < remaining ? left + (column + 1 + place) : right + (place - remaining);
            if (row != column)
                half[row * n] = fma(-left[row * n + column], half[column * n], half[row * n]);
        }
        __syncthreads();
    }
}
