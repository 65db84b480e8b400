// A few rows of data times weights that stay packed, which are read once.
#pragma once

#include "core/reduce.cuh"

template <int Bits> struct WordOf {
    using Type = u32;
};
template <> struct WordOf<16> {
    using Type = u16;
};
template <> struct WordOf<8> {
    using Type = u8;
};

/// Puts the code into the mantissa of 2^23, as converting an integer is several times slower.
template <int Bits, bool Signed> DEVICE f32 code_to_real(u32 code) {
    constexpr u32 sign = Signed ? 1 << (Bits - 1) : 0;
    return __uint_as_float(code ^ sign ^ 0x4b000000) - f32(0x800000 + sign);
}

/// A team of threads gives `Columns` columns of the result. Each thread loads `Chunk` codes at a
/// time, in up to 16 bytes, and they all belong to one group.
template <class T, int Bits, bool Signed, bool Tabled, int Depth, int Group, int Chunk, int Team,
          int MostRows, int Columns, class Scale, class Zero>
DEVICE void packed_matmul(T* result, const void* data, const void* /* unpacked */, const void* bias,
                          const void* residual, const void* bytes, const void* table,
                          const Scale* scales, const Zero* zero_points, i64 has_bias,
                          i64 has_residual, i64 activation, i64 rows, i64 columns, i64 data_offset,
                          i64 data_per_row, i64 scale_per_column, i64 scale_per_group,
                          i64 zero_per_column, i64 zero_per_group) {
    using Word = typename WordOf<Chunk * Bits>::Type;
    constexpr int per_word = 8 * sizeof(Word) / Bits, words = Chunk / per_word;
    const auto elements = [](const void* tensor) { return static_cast<const T*>(tensor); };

    __shared__ f32 numbers[Tabled ? 1 << Bits : 1];
    if (Tabled) {
        for (u32 code = threadIdx.x; code < 1 << Bits; code += blockDim.x)
            numbers[code] = static_cast<const f32*>(table)[code];
        __syncthreads();
    }

    const int member = threadIdx.x % Team;
    const i64 first = (i64(blockIdx.x) * blockDim.x + threadIdx.x) / Team * Columns;
    f32 totals[MostRows][Columns] = {};
    for (int k = member * Chunk; k < Depth; k += Team * Chunk) {
        f32 weights[Columns][Chunk], scale[Columns];
#pragma unroll
        for (int c = 0; c < Columns; ++c) {
            // Spare threads repeat the last column, since all must reach the shuffles.
            const i64 column = minimum(first + c, columns - 1);
            const auto packed =
                load<words>(static_cast<const Word*>(bytes) + (column * Depth + k) / per_word);
            scale[c] = widen(scales[column * scale_per_column + k / Group * scale_per_group]);
            const f32 zero =
                widen(zero_points[column * zero_per_column + k / Group * zero_per_group]);
#pragma unroll
            for (int j = 0; j < Chunk; ++j) {
                const u32 code = packed.at[j / per_word] >> j % per_word * Bits & ((1 << Bits) - 1);
                weights[c][j] =
                    (Tabled ? numbers[code * Tabled] : code_to_real<Bits, Signed>(code)) - zero;
            }
        }
#pragma unroll
        for (int row = 0; row < MostRows; ++row)
            if (row < rows) {
                const auto x = load<Chunk>(elements(data) + data_offset + row * data_per_row + k);
#pragma unroll
                for (int c = 0; c < Columns; ++c) {
                    f32 dot = 0;
#pragma unroll
                    for (int j = 0; j < Chunk; ++j)
                        dot = fmaf(widen(x.at[j]), weights[c][j], dot);
                    totals[row][c] = fmaf(dot, scale[c], totals[row][c]);
                }
            }
    }

#pragma unroll
    for (int row = 0; row < MostRows; ++row)
#pragma unroll
        for (int c = 0; c < Columns; ++c)
            if (row < rows) {
                f32 y = reduce_row<Sum, Team>(totals[row][c]);
                const i64 column = first + c, position = row * columns + column;
                if (member != 0 || column >= columns)
                    continue;
                y += has_bias ? widen(elements(bias)[column]) : 0;
                y += has_residual ? widen(elements(residual)[position]) : 0;
                // The numbers of `Epilogue::activation`.
                y = activation == 1 ? maximum(y, 0.f) : activation == 2 ? gelu_tanh(y) : y;
                result[position] = narrow<T>(y);
            }
}
