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

/// A block's rows, each of which is one query of one head, and its stretch of the keys.
template <class Config, int Rows> struct AttentionBlock {
    using Element = typename Config::Element;
    using Mask = typename Config::Mask;

    const AttentionArguments& args;
    int first_row, first_head, batch, split;
    int keys;
    AttentionOperand key, value, mask;

    DEVICE AttentionBlock(const AttentionArguments& args, int splits)
        : args(args), keys(args.keys), key(args.key), value(args.value), mask(args.mask) {
        if (const i64* scalars = reinterpret_cast<const i64*>(args.scalars)) {
            keys = int(scalars[0]);
            key.row_stride = scalars[1];
            value.row_stride = scalars[2];
            mask = {mask.address, scalars[3], scalars[4], scalars[5], scalars[6]};
        }
        const u32 tiles = (rows() + Rows - 1) / Rows, groups = u32(args.heads) / args.group;
        const u32 tile = blockIdx.x / splits;
        split = blockIdx.x % splits;
        first_row = tile % tiles * Rows;
        first_head = tile / tiles % groups * args.group;
        batch = tile / tiles / groups;
        move_to_own_head(key);
        move_to_own_head(value);
    }

    DEVICE void move_to_own_head(AttentionOperand& operand) const {
        operand.address += (batch * operand.batch_stride +
                            u32(first_head) / operand.head_run * operand.head_stride) *
                           sizeof(Element);
    }

    DEVICE int rows() const { return args.queries * args.group; }
    DEVICE bool has(int row) const { return first_row + row < rows(); }
    /// Rows past the end repeat the last one, and are not stored.
    DEVICE u32 valid(int row) const { return minimum(first_row + row, rows() - 1); }
    DEVICE int query(int row) const { return valid(row) / args.group; }
    DEVICE int head(int row) const { return first_head + valid(row) % args.group; }

    /// In the queries, the mask or the output.
    template <class T = Element> DEVICE T* row_in(const AttentionOperand& operand, int row) const {
        return reinterpret_cast<T*>(operand.address) + batch * operand.batch_stride +
               head(row) * operand.head_stride + query(row) * operand.row_stride;
    }

    /// In the keys or the values. Positions past the end repeat the last one, so that no load waits
    /// for a branch.
    DEVICE const Element* entry(const AttentionOperand& operand, int position) const {
        return reinterpret_cast<const Element*>(operand.address) +
               minimum(position, keys - 1) * operand.row_stride;
    }

    struct Stretch {
        int begin, end;
    };

    template <int Tile> DEVICE Stretch own_keys() const {
        const int needed = Config::causal ? minimum(keys, query(Rows - 1) + 1) : keys;
        const int length = (u32(needed) + args.splits * Tile - 1) / (args.splits * Tile) * Tile;
        return {split * length, minimum((split + 1) * length, needed)};
    }

    /// From a row of the mask, whose elements are neighbours or all the same one.
    DEVICE f32 addend(const Mask* row, int position) const {
        if constexpr (is_same<Mask, NoMask>)
            return 0.f;
        else
            return widen(row[minimum(position, mask.column_stride ? keys - 1 : 0)]);
    }

    DEVICE f32 score(f32 dot, f32 addend, int query, int position) const {
        if (Config::checked)
            dot = fmaf(dot, 0.f, dot);
        const f32 sum =
            Config::mask_replaces && addend < -1e30f ? addend : fmaf(dot, args.scale, addend);
        return position >= keys || (Config::causal && position > query) ? -infinity() : sum;
    }

    DEVICE f32* partial(int row, int split) const {
        const i64 own = (i64(batch) * args.queries + query(row)) * args.heads + head(row);
        return reinterpret_cast<f32*>(args.partials) +
               (own * args.splits + split) * (Config::value_features + 4);
    }

    /// Stores the weighted sums of some features, over all keys.
    template <int N>
    DEVICE void write(int row, int feature, const Pack<f32, N>& sums, f32 total) const {
        const f32 factor =
            total == 0.f && (Config::zero_when_masked || keys == 0) ? 0.f : 1.f / total;
        Pack<Element, N> results;
#pragma unroll
        for (int n = 0; n < N; ++n)
            results.at[n] = narrow<Element>(sums.at[n] * factor);
        store(row_in(args.output, row) + feature, results);
    }

    /// The same over the block's own keys.
    template <int N>
    DEVICE void finish(int row, int feature, const Pack<f32, N>& sums, f32 peak, f32 total) const {
        if (args.splits == 1)
            return write(row, feature, sums, total);
        store(partial(row, split) + feature, sums);
        if (feature == 0)
            store(partial(row, split) + Config::value_features, Pack<f32, 2>{{peak, total}});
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

    /// Takes in the softmax of further keys, and adds what that has weighed to `sums`.
    DEVICE void join(Pack<f32, 4>& sums, const Pack<f32, 4>& more, f32 other_peak,
                     f32 other_total) {
        const f32 own = raise(other_peak), other = relative(other_peak);
        total = fmaf(other_total, other, total);
#pragma unroll
        for (int n = 0; n < 4; ++n)
            sums.at[n] = fmaf(more.at[n], other, sums.at[n] * own);
    }

    /// Subtracts before it scales, since a mask's -3.4e38 would overflow.
    DEVICE f32 relative(f32 score) const {
        return exp2f((score - (peak == -infinity() ? 0.f : peak)) * 1.4426950408889634f);
    }
};

/// Joins the parts of a row whose keys were split. A block takes one row, and a thread four
/// features.
template <class Config> DEVICE void join_attention(const AttentionArguments& args) {
    const AttentionBlock<Config, 1> block(args, 1);
    const int feature = threadIdx.x * 4;
    if (feature >= Config::value_features)
        return;
    RunningSoftmax softmax;
    Pack<f32, 4> sums = {};
#pragma unroll 8
    for (int split = 0; split < args.splits; ++split) {
        const f32* part = block.partial(0, split);
        const auto both = load<2>(part + Config::value_features);
        softmax.join(sums, load<4>(part + feature), both.at[0], both.at[1]);
    }
    block.write(0, feature, sums, softmax.total);
}
