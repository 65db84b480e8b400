// A stable sort of rows that keeps only as many entries as are wanted. The first pass sorts runs in
// shared memory, and each later one merges pairs of runs, or all of them.
#pragma once

#include "core/flat_grid.cuh"

template <class Key> struct SortEntry {
    Key key;
    u32 position;
};

/// Fills a run up to a power of two, and sorts last.
constexpr u32 sort_padding = 0xffffffff;

/// The keys are [rows, length, columns]. An entry carries its first column.
template <class T, bool Descending> struct Sorter {
    using Key = typename KeyOf<sizeof(T)>::Type;
    using Entry = SortEntry<Key>;
    const T* keys;
    i64 rows, length, columns, wanted;
    /// The last pass writes `result`, and the others `runs`.
    i64* result;
    Entry* runs;

    DEVICE Key key(i64 row, i64 position, i64 column = 0) const {
        return sort_key<Descending>(widen(keys[(row * length + position) * columns + column]));
    }

    DEVICE bool precedes(i64 row, Entry a, Entry b) const {
        if (a.key != b.key)
            return a.key < b.key;
        for (i64 column = 1;
             column < columns && a.position != sort_padding && b.position != sort_padding; ++column)
            if (const Key x = key(row, a.position, column), y = key(row, b.position, column);
                x != y)
                return x < y;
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
            tile[own + k] = k < held ? Entry{key(row, first + k), u32(first + k)}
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

    /// The same with all the other runs, which the lanes of a warp share.
    DEVICE void merge_all_runs(const Entry* source, i64 width) const {
        const i64 all_runs = (length + width - 1) / width, per_row = all_runs * wanted;
        for (i64 k = thread_number() / 32; k < rows * per_row;
             k += i64(gridDim.x) * blockDim.x / 32) {
            const i64 row = k / per_row, own_run = k % all_runs, rank = k % per_row / all_runs;
            if (own_run * width + rank >= length)
                continue;
            const Entry* const first = source + row * length;
            const Entry entry = first[own_run * width + rank];
            const auto before = [&](i64 depth) {
                u32 total = 0;
                for (i64 run = threadIdx.x % 32; run < all_runs; run += 32)
                    if (run != own_run)
                        total += partition_point(minimum(length - run * width, depth), [&](i64 j) {
                            return precedes(row, first[run * width + j], entry);
                        });
                return rank + reduce_row<Sum, 32>(total);
            };
            // The best of each run already rule out most entries.
            if (before(1) >= wanted)
                continue;
            if (const i64 place = before(wanted); threadIdx.x % 32 == 0)
                write(row, 0, place, entry);
        }
    }
};

/// `width` is a power of two from 2 to `Tile`. The scratch holds every entry twice.
template <int Tile, bool Descending, class T>
DEVICE void sort_rows(i64* result, const T* keys, void* scratch, i64 rows, i64 length, i64 columns,
                      i64 wanted, i64 width, i64 merges, i64 pass = 0) {
    using Rows = Sorter<T, Descending>;
    const auto half = [&](i64 k) {
        return static_cast<typename Rows::Entry*>(scratch) + k % 2 * rows * length;
    };
    const Rows sorter{
        keys, rows, length, columns, wanted, result, pass == merges ? nullptr : half(pass)};
    if (pass == 0)
        sorter.template sort_runs<Tile>(int(width));
    else if (merges == 1 && length > 2 * width)
        sorter.merge_all_runs(half(0), width);
    else
        sorter.merge_runs(half(pass - 1), width << (pass - 1));
}
