// The steps of sequence decoding in which each moment depends on the one before.
#pragma once

#include "core/flat_grid.cuh"

/// Tensors are [time, batch, beam]. A thread follows one beam back through its parents, and gives
/// the beam that it passed at each time, or `beams` past the end or a parent out of range.
DEVICE void trace_beams(i64* result, const i64* parents, const i64* lengths, i64 times, i64 batch,
                        i64 beams) {
    const i64 own = thread_number();
    if (own >= batch * beams)
        return;
    const i64 item = own / beams;
    i64 beam = own % beams;
    for (i64 time = times - 1; time >= 0; --time) {
        const bool alive = time < lengths[item] && u64(beam) < u64(beams);
        result[time * batch * beams + own] = alive ? beam : beams;
        if (alive)
            beam = parents[(time * batch + item) * beams + beam];
    }
}

template <class T> DEVICE T log_add(T a, T b) {
    const T larger = maximum(a, b);
    return larger == -infinity() ? larger : larger + log1p(exp(minimum(a, b) - larger));
}

/// The forward algorithm of CTC, with a block for each item. Even states are blanks, and odd ones
/// labels. `emissions` holds log probabilities [item, time, class].
template <bool MergeRepeated, class T>
DEVICE void ctc_loss(T* result, const T* emissions, const i64* labels, const i64* blank,
                     const i64* time_counts, const i64* label_counts, void* scratch, i64 times,
                     i64 classes, i64 most_labels) {
    const i64 item = blockIdx.x, room = 2 * most_labels + 1;
    const i64 length = clamp<i64>(time_counts[item], 0, times);
    const i64 states = 2 * clamp<i64>(label_counts[item], 0, most_labels) + 1;
    labels += item * most_labels;
    const auto paths = [&](i64 time) {
        return static_cast<T*>(scratch) + (2 * item + time % 2) * room;
    };

    for (i64 state = threadIdx.x; state < states; state += blockDim.x)
        paths(0)[state] = state == 0 ? T(0) : T(-infinity());
    __syncthreads();
    for (i64 time = 0; time < length; ++time) {
        const T* before = paths(time);
        const T* emitted = emissions + (item * times + time) * classes;
        for (i64 state = threadIdx.x; state < states; state += blockDim.x) {
            const bool is_label = state % 2;
            T total = !is_label || MergeRepeated ? before[state] : T(-infinity());
            if (state > 0)
                total = log_add(total, before[state - 1]);
            if (is_label && state > 1 &&
                (!MergeRepeated || labels[state / 2] != labels[state / 2 - 1]))
                total = log_add(total, before[state - 2]);
            const u64 label = is_label ? labels[state / 2] : *blank;
            paths(time + 1)[state] = label < u64(classes) ? total + emitted[label] : T(-infinity());
        }
        __syncthreads();
    }
    const T* last = paths(length) + states - 1;
    if (threadIdx.x == 0)
        result[item] = -(states > 1 ? log_add(last[0], last[-1]) : last[0]);
}
