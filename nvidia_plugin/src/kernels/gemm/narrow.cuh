// A depthwise convolution, or any product whose sums are too short for tensor cores.
#pragma once

#include "gemm/product.cuh"

/// A thread holds the filters of `Width` columns, and applies them to `Pixels` neighbouring rows.
/// A group has `Inputs` channels and `Outputs` columns.
template <class T, u32 Columns, int Taps, int Inputs, int Outputs, int Width, int Pixels,
          class Data, class Finish>
DEVICE void narrow_product(const T* filters, u32 rows, Data data, Finish finish) {
    constexpr bool depthwise = Inputs == 1 && Outputs == 1;
    constexpr u32 packs = Columns / Width;
    const u32 own = blockIdx.x * blockDim.x + threadIdx.x;
    const u32 column = own % packs * Width, first = own / packs * Pixels;
    Pack<T, Width> weights[Taps * Inputs];
#pragma unroll
    for (int n = 0; n < Taps * Inputs; ++n)
        weights[n] = load<Width>(filters + column * Taps * Inputs + n * Width);
    wait_for_earlier_kernels();
#pragma unroll 1
    for (u32 row = first; row < minimum(first + Pixels, rows); ++row) {
        Pack<f32, Width> sums = {};
#pragma unroll
        for (int tap = 0; tap < Taps; ++tap) {
            const Located<T> source = data(row, tap, column / Outputs * Inputs);
            const auto x = load<depthwise ? Width : Inputs>(source.address);
#pragma unroll
            for (int n = 0; n < Width * Inputs; ++n) {
                const int element = n / Inputs, input = n % Inputs;
                const int weight = (element * Taps + tap) * Inputs + input;
                sums.at[element] =
                    fmaf(source.present ? widen(x.at[depthwise ? element : input]) : 0.f,
                         widen(weights[weight / Width].at[weight % Width]), sums.at[element]);
            }
        }
        finish(row, column, sums, sums);
    }
}
