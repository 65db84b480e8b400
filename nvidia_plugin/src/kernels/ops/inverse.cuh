// Gauss-Jordan elimination with partial pivoting.
#pragma once

#include "core/reduce.cuh"

/// The row, from the diagonal down, with the largest entry in the column. All threads get it.
template <int Threads, class T> DEVICE i64 pivot_row(const T* matrix, i64 n, i64 column) {
    T largest = -1;
    i64 best = column;
    for (i64 row = column + threadIdx.x; row < n; row += Threads)
        if (fabs(matrix[row * n + column]) > largest) {
            largest = fabs(matrix[row * n + column]);
            best = row;
        }
    return reduce_row<Min, Threads>(largest == reduce_row<Max, Threads>(largest) ? best : n);
}

/// A block inverts one matrix. `scratch` holds a working copy of the matrices.
template <int Threads, class T>
DEVICE void invert_in_block(T* result, const T* input, void* scratch, i64 n) {
    const i64 first = blockIdx.x * n * n;
    T* const left = static_cast<T*>(scratch) + first;
    T* const right = result + first;
    for (i64 k = threadIdx.x; k < n * n; k += Threads) {
        left[k] = input[first + k];
        right[k] = T(k / n == k % n);
    }
    __syncthreads();
    for (i64 column = 0; column < n; ++column) {
        const i64 best = pivot_row<Threads>(left, n, column);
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

/// One column, by `parts` blocks for each matrix. The working matrix and the growing inverse each
/// go back and forth between two copies, of which the result is the one written last.
template <int Threads, class T>
DEVICE void eliminate(T* result, const T* input, T* scratch, i64 n, i64 parts, i64 column) {
    const i64 all = gridDim.x / parts * n * n, first = blockIdx.x / parts * n * n;
    const auto left_after = [&](i64 step) { return scratch + (step & 1) * all + first; };
    const auto right_after = [&](i64 step) {
        return ((n - step) & 1 ? result : scratch + 2 * all) + first;
    };
    const T* const left = column == 0 ? input + first : left_after(column - 1);
    const i64 best = pivot_row<Threads>(left, n, column);
    const T pivot = left[best * n + column];
    for (i64 row = blockIdx.x % parts; row < n; row += parts) {
        const i64 source = row == best ? column : row;
        const T factor = left[source * n + column];
        const auto next = [&](T chosen, T own) {
            return row == column ? chosen / pivot : fma(-factor, chosen / pivot, own);
        };
        const auto right = [&](i64 at, i64 k) {
            return column == 0 ? T(at == k) : right_after(column - 1)[at * n + k];
        };
        for (i64 k = threadIdx.x; k < n; k += Threads) {
            if (k > column)
                left_after(column)[row * n + k] = next(left[best * n + k], left[source * n + k]);
            right_after(column)[row * n + k] = next(right(best, k), right(source, k));
        }
    }
}

/// With several `parts`, each column is a pass.
template <int Threads, class T>
DEVICE void invert(T* result, const T* input, void* scratch, i64 n, i64 parts, i64 pass = 0) {
    if (parts == 1)
        invert_in_block<Threads>(result, input, scratch, n);
    else
        eliminate<Threads>(result, input, static_cast<T*>(scratch), n, parts, pass);
}
