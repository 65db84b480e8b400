// What the attention kernels share: a block's part of the problem, and the running softmax.
#pragma once

#include "attention/arguments.cuh"
#include "core/reduce.cuh"

struct NoMask {};

template <class T, class MaskElement, int Features, int ValueFeatures, int Causal, int Zero,
          int Replaces, int Checked>
struct AttentionConfig {
    using Element = T;
    using Mask = MaskElement;
    static constexpr int features = Features;
    static constexpr int value_features = ValueFeatures;
    static constexpr bool causal = Causal != 0;
    static constexpr bool zero_when_masked = Zero != 0;
    static constexpr bool mask_replaces = Replaces != 0;
    /// An infinite query or key gives NaN, where a score of -inf would hide its overflow.
    static constexpr bool checked = Checked != 0;
};

template <class Config, int BlockQueries> struct AttentionBlock {
    using Element = typename Config::Element;

    const AttentionArguments& args;
    int first_query;
    int head;
    int batch;
    int keys;
    AttentionOperand key, value, mask;

    DEVICE AttentionBlock(const AttentionArguments& args)
        : args(args), keys(args.keys), key(args.key), value(args.value), mask(args.mask) {
        if (const i64* scalars = reinterpret_cast<const i64*>(args.scalars)) {
            keys = int(scalars[0]);
            key.row_stride = scalars[1];
            value.row_stride = scalars[2];
            mask = {mask.address, scalars[3], scalars[4], scalars[5], scalars[6]};
        }
        const int tiles = (args.queries + BlockQueries - 1) / BlockQueries;
        first_query = blockIdx.x % tiles * BlockQueries;
        head = blockIdx.x / tiles % args.heads;
        batch = blockIdx.x / tiles / args.heads;
    }

    template <class T = Element> DEVICE T* row(const AttentionOperand& operand, int index) const {
        return reinterpret_cast<T*>(operand.address) + batch * operand.batch_stride +
               head / operand.head_run * operand.head_stride + index * operand.row_stride;
    }

    /// Queries past the end repeat the last one, and are not stored.
    DEVICE int valid_query(int query) const { return minimum(query, args.queries - 1); }

    DEVICE int keys_needed() const {
        return Config::causal ? minimum(keys, first_query + BlockQueries) : keys;
    }

    DEVICE f32 score(f32 dot, int query, int position) const {
        if (position >= keys || (Config::causal && position > query))
            return -infinity();
        if (Config::checked)
            dot = fmaf(dot, 0.f, dot);
        if constexpr (is_same<typename Config::Mask, NoMask>) {
            return dot * args.scale;
        } else {
            const f32 addend = widen(row<typename Config::Mask>(
                mask, valid_query(query))[position * mask.column_stride]);
            return Config::mask_replaces && addend < -1e30f ? addend
                                                            : fmaf(dot, args.scale, addend);
        }
    }

    DEVICE f32 normaliser(f32 total) const {
        return total == 0.f && (Config::zero_when_masked || keys == 0) ? 0.f : 1.f / total;
    }
};

/// The softmax of one query over the keys seen so far.
struct RunningSoftmax {
    f32 peak = -infinity();
    /// This thread's share of the sum of weights.
    f32 total = 0.f;

    /// Takes in the peak of further keys, and returns the factor for what was summed before.
    DEVICE f32 raise(f32 next_peak) {
        const f32 previous = peak;
        peak = fmaxf(peak, next_peak);
        const f32 factor = relative(previous);
        total *= factor;
        return factor;
    }

    DEVICE f32 weigh(f32 score) {
        const f32 weight = relative(score);
        total += weight;
        return weight;
    }

    /// Subtracts before it scales, since a mask's -3.4e38 would overflow.
    DEVICE f32 relative(f32 score) const {
        return exp2f((score - (peak == -infinity() ? 0.f : peak)) * 1.4426950408889634f);
    }
};
