// CUDA's math functions on the host's libm.
#pragma once

#define SIMT_UNARY(name)                                                                           \
    extern "C" float name##f(float) noexcept;                                                      \
    extern "C" double name(double) noexcept;                                                       \
    inline float name(float x) { return name##f(x); }
#define SIMT_BINARY(name)                                                                          \
    extern "C" float name##f(float, float) noexcept;                                               \
    extern "C" double name(double, double) noexcept;                                               \
    inline float name(float x, float y) { return name##f(x, y); }

// clang-format off
SIMT_UNARY(exp) SIMT_UNARY(exp2) SIMT_UNARY(exp10) SIMT_UNARY(expm1)
SIMT_UNARY(log) SIMT_UNARY(log2) SIMT_UNARY(log10) SIMT_UNARY(log1p)
SIMT_UNARY(sin) SIMT_UNARY(cos) SIMT_UNARY(tan) SIMT_UNARY(asin) SIMT_UNARY(acos) SIMT_UNARY(atan)
SIMT_UNARY(sinh) SIMT_UNARY(cosh) SIMT_UNARY(tanh)
SIMT_UNARY(asinh) SIMT_UNARY(acosh) SIMT_UNARY(atanh)
SIMT_UNARY(sqrt) SIMT_UNARY(cbrt) SIMT_UNARY(fabs)
SIMT_UNARY(erf) SIMT_UNARY(erfc) SIMT_UNARY(lgamma) SIMT_UNARY(tgamma)
SIMT_UNARY(floor) SIMT_UNARY(ceil) SIMT_UNARY(trunc)
SIMT_UNARY(round) SIMT_UNARY(rint) SIMT_UNARY(nearbyint)
SIMT_BINARY(pow) SIMT_BINARY(fmod) SIMT_BINARY(remainder) SIMT_BINARY(atan2) SIMT_BINARY(hypot)
SIMT_BINARY(fmax) SIMT_BINARY(fmin) SIMT_BINARY(fdim) SIMT_BINARY(copysign) SIMT_BINARY(nextafter)

#define SIMT_FLOATING(T, f)                                                                        \
    inline T rsqrt(T x) { return 1 / sqrt(x); }                                                    \
    inline T fma(T x, T y, T z) { return __builtin_fma##f(x, y, z); }                              \
    inline T ldexp(T x, int exponent) { return __builtin_ldexp##f(x, exponent); }                  \
    inline T abs(T x) { return fabs(x); }                                                          \
    inline T max(T x, T y) { return fmax(x, y); }                                                  \
    inline T min(T x, T y) { return fmin(x, y); }                                                  \
    inline bool isnan(T x) { return __builtin_isnan(x); }                                          \
    inline bool isinf(T x) { return __builtin_isinf(x); }                                          \
    inline bool isfinite(T x) { return __builtin_isfinite(x); }                                    \
    inline bool signbit(T x) { return __builtin_signbit(x); }
SIMT_FLOATING(float, f)
SIMT_FLOATING(double, )

#define SIMT_MIN_MAX(Result, X, Y)                                                                 \
    inline Result max(X x, Y y) { return (Result)x > (Result)y ? x : y; }                          \
    inline Result min(X x, Y y) { return (Result)x < (Result)y ? x : y; }
#define SIMT_INTEGER(T)                                                                            \
    inline T abs(T x) { return x < 0 ? -x : x; }                                                   \
    SIMT_MIN_MAX(T, T, T)                                                                          \
    SIMT_MIN_MAX(unsigned T, unsigned T, unsigned T)                                               \
    SIMT_MIN_MAX(unsigned T, unsigned T, T)                                                        \
    SIMT_MIN_MAX(unsigned T, T, unsigned T)
SIMT_INTEGER(int) SIMT_INTEGER(long) SIMT_INTEGER(long long)
    // clang-format on

    inline float rsqrtf(float x) {
    return rsqrt(x);
}
inline float fmaf(float x, float y, float z) { return fma(x, y, z); }
inline float ldexpf(float x, int exponent) { return ldexp(x, exponent); }
inline long long llabs(long long x) { return abs(x); }
inline long long llrint(double x) { return __builtin_llrint(x); }
inline long long llrintf(float x) { return __builtin_llrintf(x); }

inline float __expf(float x) { return expf(x); }
inline float __logf(float x) { return logf(x); }
inline float __fdividef(float x, float y) { return x / y; }
inline float __frcp_rn(float x) { return 1 / x; }

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline unsigned __umulhi(unsigned x, unsigned y) { return 1ull * x * y >> 32; }
inline unsigned long long __umul64hi(unsigned long long x, unsigned long long y) {
    return static_cast<unsigned __int128>(x) * y >> 64;
}

/// The C library has none. Bisection on erfc keeps the precision near ±1, and on erf near 0.
inline double erfinv(double y) {
    const double size = fabs(y);
    if (!(size < 1) || y == 0)
        return size == 1 ? y * __builtin_inf() : y == 0 ? y : __builtin_nan("");
    double low = 0, high = 7 * size;
    for (int step = 0; step < 60; ++step) {
        const double middle = (low + high) / 2;
        ((size < 0.5 ? erf(middle) < size : erfc(middle) > 1 - size) ? low : high) = middle;
    }
    return copysign(high, y);
}
inline float erfinv(float y) { return erfinv(double(y)); }
inline float erfinvf(float y) { return erfinv(y); }
