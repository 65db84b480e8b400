// The fast Fourier transform of rows of any length: Stockham's stages where the length has only
// small factors, and otherwise Bluestein's convolution with a chirp, at a power of two.
#pragma once

#include "core/math.cuh"

template <class T> struct alignas(2 * sizeof(T)) Complex {
    T re, im;
};

template <class T> DEVICE Complex<T> operator*(Complex<T> a, Complex<T> b) {
    return {fma(a.re, b.re, -a.im * b.im), fma(a.re, b.im, a.im * b.re)};
}

template <class T> DEVICE Complex<T> conjugate(Complex<T> a) { return {a.re, -a.im}; }

/// exp(-2πi k / n) for k in [0, n). Whole quarter turns are taken out first, and are exact.
template <class T> DEVICE Complex<T> root_of_unity(i64 k, i64 n) {
    const i64 quarters = 4 * k / n;
    const T angle = T(1.5707963267948966) * (T(4 * k - quarters * n) / T(n));
    const T c = cos(angle), s = sin(angle);
    const Complex<T> root = quarters % 2 ? Complex<T>{-s, -c} : Complex<T>{c, -s};
    return quarters < 2 ? root : Complex<T>{-root.re, -root.im};
}

/// exp(-πi k² / n)
template <class T> DEVICE Complex<T> chirp(i64 k, i64 n) {
    return root_of_unity<T>(k * k % (2 * n), 2 * n);
}

/// Element k after a stage that joins `radix` transforms of length `span`.
template <class T>
DEVICE Complex<T> butterfly(const Complex<T>* row, i64 k, i64 size, i64 span, i64 radix) {
    const i64 joined = span * radix, stride = size / radix;
    const Complex<T> twiddle = root_of_unity<T>(k % joined, joined);
    row += k / joined * span + k % span;
    Complex<T> total = row[(radix - 1) * stride];
    for (i64 r = radix - 1; r-- > 0;) {
        total = total * twiddle;
        total = {total.re + row[r * stride].re, total.im + row[r * stride].im};
    }
    return total;
}

/// Transforms rows of `length` complex numbers, without scaling, by transforms of `size`. That
/// has `factors` factors, which `radices` holds in four bits each. A block takes `chunk` elements,
/// and a pass runs `stages_per_pass` stages: more than one only if a chunk is whole rows.
///
/// The stages are a load, the factors, and a store. For Bluestein's, each row has the chirp beside
/// it, and their product and the factors again come before the store.
template <bool Inverse, class T>
DEVICE void fourier(T* result, const T* input, void* scratch, i64 rows, i64 length, i64 size,
                    i64 radices, i64 factors, i64 chunk, i64 stages_per_pass, i64 pass = 0) {
    const bool convolves = size != length;
    const i64 width = convolves ? 2 * size : size, total = rows * width;
    const i64 last_stage = (factors + 1) * (convolves ? 2 : 1);
    const i64 begin = blockIdx.x * chunk, end = minimum(begin + chunk, total);
    for (i64 stage = pass * stages_per_pass; stage < (pass + 1) * stages_per_pass; ++stage) {
        Complex<T>* const to = static_cast<Complex<T>*>(scratch) + stage % 2 * total;
        const Complex<T>* const from = static_cast<Complex<T>*>(scratch) + (1 - stage % 2) * total;
        const i64 factor = stage % (factors + 1) - 1;
        i64 span = 1;
        for (i64 k = 0; k < factor; ++k)
            span *= radices >> 4 * k & 15;
        for (i64 at = begin + threadIdx.x; at < end; at += blockDim.x) {
            const i64 row = at / width, k = at % size, outside = 2 * (row * length + k);
            const bool is_chirp = at % width >= size;
            if (is_chirp && stage > factors)
                continue;
            if (stage == 0) {
                const i64 distance = is_chirp ? minimum(k, size - k) : k;
                Complex<T> x{0, 0};
                if (distance < length && is_chirp) {
                    x = conjugate(chirp<T>(distance, length));
                } else if (distance < length) {
                    x = {input[outside], Inverse ? -input[outside + 1] : input[outside + 1]};
                    if (convolves)
                        x = x * chirp<T>(k, length);
                }
                to[at] = x;
            } else if (factor >= 0) {
                to[at] = butterfly(from + (at - k), k, size, span, radices >> 4 * factor & 15);
            } else if (stage != last_stage) {
                to[at] = conjugate(from[at] * from[at + size] * Complex<T>{1 / T(size), 0});
            } else if (k < length) {
                const Complex<T> x =
                    convolves ? conjugate(from[at]) * chirp<T>(k, length) : from[at];
                result[outside] = x.re;
                result[outside + 1] = Inverse ? -x.im : x.im;
            }
        }
        __syncthreads();
    }
}
