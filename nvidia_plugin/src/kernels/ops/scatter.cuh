// Writes updates [outer, count, inner] into a result [outer, slots, inner] as if one after the
// other. Each update's target is a slot, or -1 for none.
#pragma once

#include "core/flat_grid.cuh"

struct Difference {
    template <class T> static DEVICE T apply(T a, T b) { return subtract(a, b); }
};

struct Mean : Sum {};

DEVICE i64 target_element(i64 element, i64 target, i64 slots, i64 count, i64 inner) {
    return (element / inner / count * slots + target) * inner + element % inner;
}

/// Two passes elect the last update of each slot in the scratch, and the third writes it.
template <class T>
DEVICE void scatter_last(T* result, const i64* targets, const T* updates, void* scratch, i64 outer,
                         i64 slots, i64 count, i64 inner, i64 pass) {
    const i64 own = thread_number();
    if (own >= (pass < 2 ? count : outer * count * inner))
        return;
    const u32 update = u32(pass < 2 ? own : own / inner % count);
    const i64 target = targets[update];
    if (target < 0)
        return;
    u32* last = static_cast<u32*>(scratch) + target;
    if (pass == 0)
        atomicExch(last, 0);
    else if (pass == 1)
        atomicMax(last, update);
    else if (*last == update)
        result[target_element(own, target, slots, count, inner)] = updates[own];
}

/// `order` sorts the updates by target. The first of each slot combines all of them.
template <class Op, bool WithInitial, class T>
DEVICE void scatter_combined(T* result, const i64* targets, const i64* order, const T* updates,
                             i64 outer, i64 slots, i64 count, i64 inner) {
    const i64 own = thread_number();
    if (own >= outer * count * inner)
        return;
    const i64 first = own / inner % count, target = targets[order[first]];
    if (target < 0 || (first > 0 && targets[order[first - 1]] == target))
        return;
    const auto update = [&](i64 k) { return widen(updates[own + (order[k] - first) * inner]); };
    T& element = result[target_element(own, target, slots, count, inner)];
    auto total = WithInitial ? Op::apply(widen(element), update(first)) : update(first);
    i64 next = first + 1;
    for (; next < count && targets[order[next]] == target; ++next)
        total = Op::apply(total, update(next));
    if constexpr (is_same<Op, Mean>) {
        const i64 terms = next - first + WithInitial;
        if constexpr (is_real<decltype(total)>)
            total /= terms;
        else
            total = decltype(total)(floor_divide(i64(total), terms));
    }
    element = narrow<T>(total);
}
