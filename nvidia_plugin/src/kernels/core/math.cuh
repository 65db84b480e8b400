// The functions that the expressions of elementwise operations call.
#pragma once

#include "core/types.cuh"

/// Picks the floating-point overload of a math function, for integers too.
DEVICE f32 real(f32 x) { return x; }
template <class T> DEVICE f64 real(T x) { return f64(x); }

/// The type to compute a `T` in. Integers wrap as in NumPy, which signed ones may not in C++: NVRTC
/// assumes that they never do.
template <class T> DEVICE auto wrapping(T x) {
    if constexpr (is_real<T>)
        return x;
    else if constexpr (sizeof(T) == 8)
        return u64(x);
    else
        return u32(x);
}

template <class T> DEVICE T add(T a, T b) { return T(wrapping(a) + wrapping(b)); }
template <class T> DEVICE T subtract(T a, T b) { return T(wrapping(a) - wrapping(b)); }
template <class T> DEVICE T multiply(T a, T b) { return T(wrapping(a) * wrapping(b)); }
template <class T> DEVICE T square(T x) { return multiply(x, x); }

template <class T> DEVICE T negate(T x) {
    if constexpr (is_real<T>)
        return -x;
    else
        return subtract(T(0), x);
}

// NaN wins, as in NumPy.
template <class T> DEVICE T minimum(T a, T b) { return a < b || a != a ? a : b; }
template <class T> DEVICE T maximum(T a, T b) { return a > b || a != a ? a : b; }
template <class T> DEVICE T clamp(T x, T low, T high) { return minimum(maximum(x, low), high); }

template <class T> DEVICE bool is_negative(T x) {
    if constexpr (is_signed<T>)
        return x < T(0);
    else
        return false;
}

template <class T> DEVICE T absolute(T x) {
    if constexpr (is_real<T>)
        return fabs(x);
    else
        return is_negative(x) ? negate(x) : x;
}

template <class T> DEVICE T sign(T x) { return x > T(0) ? T(1) : is_negative(x) ? T(-1) : x; }

/// Integers round toward zero, and give zero for a zero divisor.
template <class T> DEVICE T divide(T a, T b) {
    if constexpr (is_real<T>)
        return a / b;
    else
        return b == T(0) ? T(0) : is_negative(b) && b == T(-1) ? negate(a) : T(a / b);
}

template <class T> DEVICE T truncated_mod(T a, T b) {
    if constexpr (is_real<T>)
        return fmod(a, b);
    else
        return b == T(0) || (is_negative(b) && b == T(-1)) ? T(0) : T(a % b);
}

template <class T> DEVICE T floor_mod(T a, T b) {
    const T rest = truncated_mod(a, b);
    if constexpr (is_real<T>)
        if (rest == T(0))
            return copysign(rest, b);
    return rest != T(0) && is_negative(rest) != is_negative(b) ? T(rest + b) : rest;
}

template <class T> DEVICE T floor_divide(T a, T b) {
    return T(divide(a, b) - (truncated_mod(a, b) != T(0) && is_negative(a) != is_negative(b)));
}

template <class T> DEVICE T power(T base, T exponent) {
    if constexpr (is_real<T>) {
        // A literal exponent decides these tests at compile time.
        if (exponent == T(2))
            return base * base;
        return exponent == T(3) ? base * base * base : pow(base, exponent);
    } else {
        if (is_negative(exponent) && absolute(base) != T(1))
            return T(0);
        u64 result = 1, factor = u64(base);
        for (u64 rest = u64(absolute(exponent)); rest != 0; rest >>= 1, factor *= factor)
            if (rest & 1)
                result *= factor;
        return T(result);
    }
}

/// Truncates and saturates. NaN gives zero.
template <class T, class From> DEVICE T to_integer(From x) {
    if (x >= From(highest<T>()))
        return highest<T>();
    return x > From(lowest<T>()) ? T(x) : x != x ? T(0) : lowest<T>();
}

template <int Bytes> struct KeyOf {
    using Type = u32;
};
template <> struct KeyOf<8> {
    using Type = u64;
};

/// Unsigned integers that ascend in this order. Both zeros get one key, and so do all NaNs.
template <bool Descending, class T> DEVICE auto sort_key(T x) {
    if constexpr (is_same<T, bool>) {
        return sort_key<Descending>(u32(x));
    } else {
        using Key = typename KeyOf<sizeof(T)>::Type;
        constexpr Key sign = Key(1) << (8 * sizeof(Key) - 1);
        Key key;
        if constexpr (is_same<T, f64>)
            key = __double_as_longlong(x);
        else if constexpr (is_same<T, f32>)
            key = __float_as_uint(x);
        else
            key = Key(x) ^ (is_signed<T> ? sign : 0);
        if constexpr (is_real<T>)
            key = x != x ? ~Key(0) : x < 0 ? ~key : key | sign;
        return Descending ? ~key : key;
    }
}

template <class T> DEVICE T shift_left(T x, T by) {
    return u64(by) < 8 * sizeof(T) ? T(u64(x) << by) : T(0);
}

template <class T> DEVICE T shift_right(T x, T by) {
    return u64(by) < 8 * sizeof(T) ? T(x >> by) : is_negative(x) ? T(-1) : T(0);
}

template <class T> DEVICE T bitwise_not(T x) { return T(~x); }
DEVICE bool bitwise_not(bool x) { return !x; }

template <class T> DEVICE T sigmoid(T x) { return T(1) / (T(1) + exp(-x)); }
template <class T> DEVICE T softplus(T x) { return maximum(x, T(0)) + log1p(exp(-fabs(x))); }
template <class T> DEVICE T hard_sigmoid(T x) { return clamp(x + T(3), T(0), T(6)) / T(6); }

template <class T> DEVICE T gelu_erf(T x) {
    return T(0.5) * x * (T(1) + erf(x * T(0.7071067811865476)));
}

template <class T> DEVICE T gelu_tanh(T x) {
    return T(0.5) * x * (T(1) + tanh(T(0.7978845608028654) * (x + T(0.044715) * x * x * x)));
}
