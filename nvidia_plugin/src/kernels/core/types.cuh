// Element types, and moving them between memory and registers.
#pragma once

#include "core/ptx.cuh"

#define DEVICE __device__ __forceinline__

using i8 = signed char;
using u8 = unsigned char;
using i16 = short;
using u16 = unsigned short;
using i32 = int;
using u32 = unsigned;
using i64 = long long;
using u64 = unsigned long long;
using f32 = float;
using f64 = double;

// These exist only in memory: `widen` gives their form in registers.
struct f16 {
    u16 bits;
};
struct bf16 {
    u16 bits;
};
struct boolean {
    u8 bits;
};

template <class A, class B> constexpr bool is_same = false;
template <class A> constexpr bool is_same<A, A> = true;
template <class T> constexpr bool is_real = is_same<T, f32> || is_same<T, f64>;
template <class T> constexpr bool is_signed = T(-1) < T(0);

DEVICE f32 infinity() { return __uint_as_float(0x7f800000); }

template <class T> DEVICE T highest() {
    if constexpr (is_real<T>)
        return infinity();
    else
        return T(~u64(0) >> (64 - 8 * sizeof(T) + is_signed<T>));
}

template <class T> DEVICE T lowest() {
    if constexpr (is_real<T>)
        return -infinity();
    else if constexpr (is_signed<T>)
        return T(-highest<T>() - 1);
    else
        return T(0);
}

template <class T> DEVICE T widen(T x) { return x; }
DEVICE f32 widen(f16 x) { return ptx_f16_to_f32(x.bits); }
DEVICE f32 widen(bf16 x) { return __uint_as_float(u32(x.bits) << 16); }
DEVICE bool widen(boolean x) { return x.bits != 0; }

/// Rounds to nearest, ties to even.
template <class T, class From> DEVICE T narrow(From x) {
    if constexpr (is_same<T, f16>) {
        return {ptx_f32_to_f16(f32(x))};
    } else if constexpr (is_same<T, bf16>) {
        const u32 bits = __float_as_uint(f32(x));
        return {u16(isnan(f32(x)) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16)};
    } else if constexpr (is_same<T, boolean>) {
        return {u8(x)};
    } else {
        return T(x);
    }
}

/// bf16 lacks only the last few numbers of f32, such as a mask's, which stay finite.
DEVICE bf16 narrow_finite(f32 x) {
    const f32 limit = __uint_as_float(0x7f7f0000);
    return narrow<bf16>(fabsf(x) > limit && fabsf(x) < infinity() ? copysignf(limit, x) : x);
}

// For f16 that stands for a wider type. A thread notes what does not fit, and reports it once.
DEVICE f16 narrow_checked(f32 x, bool& overflowed) {
    overflowed |= fabsf(x) >= 65520.f && fabsf(x) < infinity();
    return narrow<f16>(x);
}

DEVICE f32 checked(f32 x, bool& overflowed) {
    overflowed |= !(fabsf(x) < infinity());
    return x;
}

DEVICE void report_overflow(bool overflowed, u32* flag) {
    if (overflowed)
        atomicExch(flag, 1);
}

/// N neighbouring elements, moved in accesses of up to 16 bytes.
template <class T, int N> struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Pack {
    T at[N];
};

template <int N, class T> DEVICE Pack<T, N> load(const T* address) {
    return *reinterpret_cast<const Pack<T, N>*>(address);
}

template <int N, class T> DEVICE void store(T* address, const Pack<T, N>& pack) {
    *reinterpret_cast<Pack<T, N>*>(address) = pack;
}
