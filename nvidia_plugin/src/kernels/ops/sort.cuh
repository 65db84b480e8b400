// A stable sort of rows that keeps only as many entries as are wanted. The first pass sorts runs in
// shared memory, and each later one merges pairs of runs.
#pragma once

#include "core/flat_grid.cuh"

template <class Key> struct SortEntry {
    Key key;
    u32 position;
};

/// Fills a run up to a power of two, and sorts last.
constexpr u32 sort_padding = 0xffffffff;

/// The keys are [rows, length, columns]. An entry carries its first column.
template <class Key> struct Sorter {
    using Entry = SortEntry<Key>;
    const Key* keys;
    i64 rows, length, columns, wanted;
    /// The last pass writes `result`, and the others `runs`.
    i64* result;
    Entry* runs;

    DEVICE const Key* item(i64 row, i64 position) const {
        return keys + (row * length + position) * columns;
    }

    DEVICE bool precedes(i64 row, Entry a, Entry b) const {
        if (a.key != b.key)
            return a.key < b.key;
        if (columns > 1 && a.position != sort_padding && b.position != sort_padding) {
            const Key *x = item(row, a.position), *y = item(row, b.position);
            for (i64 column = 1; column < columns; ++column)
                if (x[column] != y[column])
                    return x[column] < y[column];
        }
        return a.position < b.position;
    }

    DEVICE void write(i64 row, i64 run_start, i64 rank, Entry entry) const {
        if (rank >= wanted)
            return;
        if (runs)
            runs[row * length + run_start + rank] = entry;
        else
            result[row * wanted + rank] = entry.position;
    }

    /// A bitonic network with two entries to a thread. Short rows share a block.
    template <int Tile> DEVICE void sort_runs(int width) const {
        __shared__ Entry tile[Tile];
        const int own = 2 * threadIdx.x;
        const i64 padded = (length + width - 1) / width * width;
        const i64 row = 2 * thread_number() / padded, first = 2 * thread_number() % padded;
        const i64 held = row < rows ? length - first : 0;
        for (int k = 0; k < 2; ++k)
            tile[own + k] = k < held ? Entry{*item(row, first + k), u32(first + k)}
                                     : Entry{highest<Key>(), sort_padding};
        for (int size = 2; size <= width; size *= 2)
            for (int stride = size / 2; stride > 0; stride /= 2) {
                const int low = own - (threadIdx.x & (stride - 1));
                const Entry a = tile[low], b = tile[low + stride];
                if (precedes(row, b, a) == (size == width || (low & size) == 0)) {
                    tile[low] = b;
                    tile[low + stride] = a;
                }
                // A warp owns 64 entries, and only longer strides reach those of another.
                if (stride > 32 || (stride == 1 && size > 32))
                    __syncthreads();
                else
                    __syncwarp();
            }
        for (int k = 0; k < 2 && k < held; ++k)
            write(row, first - own % width, own % width + k, tile[own + k]);
    }

    /// An entry's rank is its own, plus the number of entries before it in the other run.
    DEVICE void merge_runs(const Entry* source, i64 width) const {
        const i64 held = minimum(width, wanted), per_row = (length + width - 1) / width * held;
        for (i64 k = thread_number(); k < rows * per_row; k += i64(gridDim.x) * blockDim.x) {
            const i64 row = k / per_row, run = k % per_row / held, rank = k % held;
            if (run * width + rank >= length)
                continue;
            const Entry entry = source[row * length + run * width + rank];
            const i64 other = (run ^ 1) * width;
            const i64 before = partition_point(minimum(length - other, held), [&](i64 j) {
                return precedes(row, source[row * length + other + j], entry);
            });
            write(row, run / 2 * 2 * width, rank + before, entry);
        }
    }
};

/// `width` is a power of two from 2 to `Tile`. The scratch holds every entry twice.
template <int Tile, class Key>
DEVICE void sort_rows(i64* result, const Key* keys, void* scratch, i64 rows, i64 length,
                      i64 columns, i64 wanted, i64 width, i64 merges, i64 pass = 0) {
    const auto half = [&](i64 k) {
        return static_cast<SortEntry<Key>*>(scratch) + k % 2 * rows * length;
    };
    const Sorter<Key> sorter{
        keys, rows, length, columns, wanted, result, pass == merges ? nullptr : half(pass)};
    if (pass == 0)
        sorter.template sort_runs<Tile>(int(width));
    else
        sorter.merge_runs(half(pass - 1), width << (pass - 1));
}
