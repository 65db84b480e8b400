// What the product kernels share. A product is [rows, depth] data times [columns, depth] weights,
// and a convolution's depth is its taps by its channels. Generated functors do the rest:
//
//   data(row, tap, channel)                 gives the `Located` element of the data
//   stage(row, member, keeps, target)       with its team, computes a row of the data into `target`
//   finish(row, column, products, partners) applies the epilogue to a pack, and stores it
//
// A kernel has `data` or `stage`. Only weights are read before `wait_for_earlier_kernels`.
#pragma once

#include "core/reduce.cuh"

/// In padding the element counts as zero, and the address is still valid.
template <class T> struct Located {
    const T* address;
    bool present;
};

/// A row in shared memory, with `Gap` unused elements after each `Run`.
template <class T, int Run = 1, int Gap = 0> struct StagedRow {
    T* start;
    DEVICE T* at(u32 k) const { return start + k + k / Run * Gap; }
};

/// Where an epilogue reads two columns that lie `Distance` apart, as a gate and a rotation do, one
/// thread gets both. This is the first column of a pair, or with no distance, of two neighbours.
template <int Distance> DEVICE u32 first_of_pair(u32 pair) {
    if constexpr (Distance == 0)
        return 2 * pair;
    else
        return pair / Distance * 2 * Distance + pair % Distance;
}
