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

template <i64 PerColumn, i64 PerGroup, class T> DEVICE auto by_group(const T* numbers) {
    return [=](i64 column, int group) {
        return f32(widen(numbers[column * PerColumn + group * PerGroup]));
    };
}

/// A team of threads gives `Columns` columns of the result to `finish(row, column, product)`. Each
/// thread loads `Chunk` codes at a time, in up to 16 bytes, and they all belong to one group.
template <int Bits, bool Signed, bool Tabled, int Depth, int Group, int Chunk, int Team,
          int MostRows, int Columns, class T, class Scales, class Zeros, class Finish>
DEVICE void packed_matmul(const T* data, i64 data_per_row, i64 rows, i64 columns, const void* bytes,
                          const f32* table, Scales scale_of, Zeros zero_point_of, Finish finish) {
    using Word = typename WordOf<Chunk * Bits>::Type;
    constexpr int per_word = 8 * sizeof(Word) / Bits, words = Chunk / per_word;

    __shared__ f32 numbers[Tabled ? 1 << Bits : 1];
    if (Tabled) {
        for (u32 code = threadIdx.x; code < 1 << Bits; code += blockDim.x)
            numbers[code] = table[code];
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
            scale[c] = scale_of(column, k / Group);
            const f32 zero = zero_point_of(column, k / Group);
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
                const auto x = load<Chunk>(data + row * data_per_row + k);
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
                const f32 product = reduce_row<Sum, Team>(totals[row][c]);
                if (member == 0 && first + c < columns)
                    finish(row, first + c, product);
            }
}
