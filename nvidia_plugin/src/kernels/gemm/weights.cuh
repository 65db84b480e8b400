// How the product kernels read their weights, which may stay packed.
#pragma once

#include "core/types.cuh"

/// A thread loads `Chunk` weights of a column at a time, in up to 16 bytes.
template <class T, u32 Depth, int Chunk> struct DenseWeights {
    static constexpr bool packed = false;
    using Loaded = Pack<T, Chunk>;
    const T* weights;

    DEVICE void prepare() {}
    DEVICE Loaded fetch(u32 column, u32 k) const {
        return load<Chunk>(weights + u64(column) * Depth + k);
    }
    DEVICE f32 unscaled(const Loaded& loaded, int n) const { return widen(loaded.at[n]); }
    DEVICE f32 scale(const Loaded&) const { return 1.f; }
};

template <int Bits> struct WordOf {
    using Type = u32;
};
template <> struct WordOf<16> {
    using Type = u16;
};
template <> struct WordOf<8> {
    using Type = u8;
};

/// Scales or zero points, which may repeat along either axis.
template <class T, u32 PerColumn, u32 PerGroup> struct ByGroup {
    using Element = T;
    const T* numbers;
    DEVICE T at(u32 column, u32 group) const {
        return numbers[u64(column) * PerColumn + group * PerGroup];
    }
};

struct Unscaled {
    using Element = f32;
    DEVICE f32 at(u32, u32) const { return 1.f; }
};

/// Weights in 16 bits, for a product in f32.
template <class T, u32 Group, class Scales, u32 Depth, int Chunk> struct WidenedWeights {
    static constexpr bool packed = true;
    struct Loaded {
        Pack<T, Chunk> numbers;
        typename Scales::Element scale;
    };
    const T* weights;
    Scales scales;

    DEVICE void prepare() {}
    DEVICE Loaded fetch(u32 column, u32 k) const {
        return {load<Chunk>(weights + u64(column) * Depth + k), scales.at(column, k / Group)};
    }
    DEVICE f32 unscaled(const Loaded& loaded, int n) const { return widen(loaded.numbers.at[n]); }
    DEVICE f32 scale(const Loaded& loaded) const { return f32(widen(loaded.scale)); }
};

/// The codes of a chunk all belong to one group.
template <int Bits, bool Signed, bool Tabled, u32 Group, class Scales, class Zeros, u32 Depth,
          int Chunk>
struct PackedWeights {
    static constexpr bool packed = true;
    using Word = typename WordOf<Chunk * Bits>::Type;
    static constexpr int per_word = 8 * sizeof(Word) / Bits;
    struct Loaded {
        Pack<Word, Chunk / per_word> words;
        typename Scales::Element scale;
        typename Zeros::Element zero;
    };
    const void* bytes;
    Scales scales;
    Zeros zeros;
    const f32* table = nullptr;

    DEVICE void prepare() {
        if constexpr (Tabled) {
            __shared__ f32 numbers[1 << Bits];
            for (u32 code = threadIdx.x; code < 1 << Bits; code += blockDim.x)
                numbers[code] = table[code];
            __syncthreads();
            table = numbers;
        }
    }

    DEVICE Loaded fetch(u32 column, u32 k) const {
        return {load<Chunk / per_word>(static_cast<const Word*>(bytes) +
                                       (u64(column) * Depth + k) / per_word),
                scales.at(column, k / Group), zeros.at(column, k / Group)};
    }

    /// Puts the code into the mantissa of 2^23, as converting an integer is several times slower.
    DEVICE f32 unscaled(const Loaded& loaded, int n) const {
        constexpr u32 sign = Signed ? 1 << (Bits - 1) : 0;
        const u32 code = loaded.words.at[n / per_word] >> n % per_word * Bits & ((1 << Bits) - 1);
        const f32 number =
            Tabled ? table[code] : __uint_as_float(code ^ sign ^ 0x4b000000) - f32(0x800000 + sign);
        return number - f32(widen(loaded.zero));
    }

    DEVICE f32 scale(const Loaded& loaded) const { return f32(widen(loaded.scale)); }
};
