// Binary search in sorted rows.
#pragma once

#include "core/flat_grid.cuh"

/// NaN is the largest value, as it is in a sort.
template <class T> DEVICE bool sorts_before(T a, T b) { return a < b || (b != b && a == a); }

/// Each row of `length` sorted elements serves `per_row` of the `total` values.
template <bool AfterEqual, class T>
DEVICE void search_rows(i64* result, const T* sorted, const T* values, i64 length, i64 per_row,
                        i64 total) {
    const i64 own = thread_number();
    if (own >= total)
        return;
    const T* row = sorted + own / per_row * length;
    const auto value = widen(values[own]);
    result[own] = partition_point(length, [&](i64 k) {
        return AfterEqual ? !sorts_before(value, widen(row[k]))
                          : sorts_before(widen(row[k]), value);
    });
}
