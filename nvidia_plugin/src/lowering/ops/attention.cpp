// The kinds of attention.
#include <cfloat>
#include <cmath>

#include "ir/bits.hpp"
#include "lowering/builders/ordering.hpp"
#include "lowering/table.hpp"
#include "lowering/types.hpp"

namespace ov::nvidia_gpu {
namespace {

/// For what the attention kernels do not take. A `sink` is one more score, with no value.
Value spelled_attention(Value query, Value key, Value value, Value mask, Value sink,
                        const Attention& options) {
    Graph& graph = query.graph();
    Value scores = matmul(widened(query) * options.scale, widened(key));
    const Axes keys{scores.rank() - 1};
    if (options.causal) {
        const Dims dims{scores.dim(-2), scores.dim(-1)};
        scores = select(test(Scalar::Less, {iota(graph, dims, 0), iota(graph, dims, 1)}),
                        literal_like(scores, -INFINITY), scores);
    }
    if (mask)
        scores = map(options.mask_replaces ? Map("$0 < -1e30f ? $0 : $0 + $1") : Scalar::Add,
                     {mask, scores});
    const Value peak =
        maximum(reduce(Reduce::Max, scores, keys), sink ? sink : literal_like(scores, -FLT_MAX));
    const Value weights = exp(scores - peak);
    const Value total = sink ? sum(weights, keys) + exp(sink - peak) : sum(weights, keys);
    return matmul(map("$1 == 0 ? 0 : $0 / $1", {weights, total}, value.type()),
                  swap_last_axes(value));
}

Value attend(Value query, Value key, Value value, Value mask, Value sink,
             const Attention& options) {
    const Value fused = sink ? Value() : attention(query, key, value, mask, options);
    return fused ? fused : spelled_attention(query, key, value, mask, sink, options);
}

Value attention_op(const Op& op) {
    Value query = op[0], mask;
    Attention options{1, op.flag("causal"), true};
    // A scalar stands for no mask, and the causal flag overrides one.
    if (op.has(3) && op[3].rank() != 0 && !options.causal) {
        mask = without_repeats(op[3]);
        if (mask.type() == element::boolean)
            mask = select(mask, literal_like(query, 0), literal_like(query, -INFINITY));
    }
    const Value scale =
        op.has(4) ? reshape(op[4], {}) : 1.0 / sqrt(scalar(op.graph, element::f32, query.dim(-1)));
    if (const auto known = op.host.uniform(scale))
        options.scale = *known;
    else
        query = map(Scalar::Multiply, {scale, query});
    return attend(query, op[1], op[2], mask, op.has(5) ? widened(op[5]) : Value(), options);
}

/// ONNX Runtime's attention with rotary positions and a cache, over [batch, head, position,
/// feature]. Each item of the batch has its own number of earlier tokens.
class GroupQuery {
public:
    explicit GroupQuery(const Op& op)
        : op_(op), added_(op[0].dim(2)), capacity_(op[PastKey].dim(2)),
          window_(op.integer("local_window_size")), rolls_(op.flag("sliding_window_cache")) {
        // The prompts of a batch are padded at their ends, and have no past.
        const Value total = along(convert(op[LastPositions], element::i64), 0, 4) + 1;
        op.graph.require_equal(total.dim(0), op[0].dim(0), "there are {} lengths for {} sequences");
        past_ = maximum(total - number(added_), number(0));
        positions_ = past_ + counting(added_, 2);
    }

    Values lower() const {
        const Value start = first_kept(past_);
        const Expr kept = cache_length(), seen = rolls_ ? kept + added_ : kept;
        Values present, operands;
        for (size_t k : {0, 1}) {
            const Value added = encoded(k == 0 ? rotated(op_[1]) : op_[2], k);
            present.push_back(
                entries(op_[PastKey + k], added, first_kept(past_ + number(added_)), kept));
            operands.push_back(
                for_each_head(decoded(entries(op_[PastKey + k], added, start, seen), k)));
        }
        const Value sinks = op_.optional(Sinks);
        const Value sink = sinks                        ? along(widened(sinks), 1, 4)
                           : op_.flag("smooth_softmax") ? literal(op_.graph, element::f32, 0)
                                                        : Value();
        const double scale =
            op_.real("scale") ? op_.real("scale") : 1 / std::sqrt(op_.fixed(op_[0].dim(3)));
        const Value result =
            attend(rotated(op_[0]), operands[0], operands[1], mask(start + counting(seen, 3)), sink,
                   {scale, false, true, true});
        return join({reshape(move_axis(result, 1, 2),
                             {result.dim(0), added_, result.dim(1) * result.dim(3)})},
                    present);
    }

private:
    enum Input {
        PastKey = 3,
        PastValue,
        LastPositions,
        TotalLength,
        Cosines,
        Sines,
        PositionIds,
        Bias,
        Sinks,
        Scales
    };

    Value number(const Expr& e) const { return formula(op_.graph, {}, e); }
    Value counting(const Expr& extent, size_t axis) const {
        return along(iota(op_.graph, {extent}, 0), axis, 4);
    }

    /// A cache of a static shape is a buffer that fills up, and any other grows.
    Expr cache_length() const {
        if (rolls_ || (op_.node.get_input_partial_shape(PastKey)[2].is_static() &&
                       op_.node.get_input_partial_shape(0)[2].is_static()))
            return capacity_;
        const Value total = op_.optional(TotalLength);
        return clamp(
            op_.symbolic(total ? total : reduce(Reduce::Max, past_, {0}) + number(added_)).at(0),
            added_, capacity_ + added_);
    }

    /// The position of a cache's first entry. A rolling one drops all that it can when it is full.
    Value first_kept(Value length) const {
        return rolls_ ? map("(maximum($0 - $1, $T(0)) + $2 - 1) / $2 * $2",
                            {length, number(capacity_), number(max(capacity_ - window_ + 1, 1))})
                      : number(0);
    }

    /// So many entries of the sequence, from the position `first` on.
    Value entries(Value past, Value added, Value first, const Expr& length) const {
        require_extents(past, part(added.dims(), 0, 2), "cache");
        op_.graph.require_equal(past.dim(3), added.dim(3), "the cache has {} features and not {}");
        const Dims dims{added.dim(0), added.dim(1), length, added.dim(3)};
        const auto rows = [&](Value x, Value at) {
            return gather(x, dims, indices(dims), {2}, {at});
        };
        const Value position = first + counting(length, 2);
        // Past the new entries, a rolling cache has zeros and any other is left as it was.
        const Value is_new =
            rolls_ ? test(Scalar::GreaterEqual, {position, past_})
                   : test("u64($0 - $1) < u64($2)", {position, past_, number(added_)});
        return select(is_new, rows(added, position - past_),
                      rows(past, position - first_kept(past_)));
    }

    Value rotated(Value x) const {
        if (!op_.flag("do_rotary"))
            return x;
        const Value ids = op_.optional(PositionIds);
        const Value positions =
            ids ? reshape(ids, {count(ids.dims()) / added_, 1, added_, 1}) : positions_;
        const Expr pairs = op_[Cosines].dim(1);
        const Dims dims{x.dim(0), x.dim(1), added_, pairs * 2};
        Coordinates at = indices(dims);
        const bool interleaved = op_.flag("rotary_interleaved");
        const Expr pair = interleaved ? at[3] / 2 : at[3] % pairs,
                   second = interleaved ? at[3] % 2 : at[3] / pairs;
        const auto table = [&](Input k) {
            return gather(op_[k], dims, {0, pair}, {0}, {positions});
        };
        at[3] = at[3] + (1 - 2 * second) * (interleaved ? 1 : pairs);
        const Value turned =
            map("$0 * $1 + ($2 ? $3 : -$3) * $4",
                {slice(x, 3, 0, pairs * 2), table(Cosines), formula(op_.graph, dims, second),
                 view(x, dims, at), table(Sines)},
                x.type());
        return concat({turned, slice(x, 3, pairs * 2, x.dim(3) - pairs * 2)}, 3);
    }

    int64_t cache_bits() const { return op_.integer("kv_cache_bit_width"); }
    bool is_quantized() const { return cache_bits() != 0 && op_.choice("k_quant_type") != "none"; }

    /// Of the keys for k = 0, and of the values for k = 1.
    Value cache_scales(size_t k) const {
        const Value given = widened(op_[Scales + k]);
        return reshape(given, op_.choice("k_quant_type") == "per_channel"
                                  ? Dims{op_[1].dim(1), 1, op_[1].dim(3)}
                                  : Dims());
    }

    /// As the cache holds them. Codes of 4 bits have an offset of 8, and share bytes.
    Value encoded(Value x, size_t k) const {
        const Type type = op_.node.get_input_element_type(PastKey);
        if (!is_quantized())
            return convert(x, type);
        const Value scaled = map("$0 * ($1 == 0 ? 1 : 1 / $1)", {x, cache_scales(k)});
        if (type.is_real())
            return convert_to(map("clamp($0, -448.f, 448.f)", {scaled}), type);
        if (cache_bits() == 8)
            return convert(map("rint($0)", {scaled}), type);
        const Value codes = map("clamp(rint($0), -8.f, 7.f) + 8", {scaled}, element::u8);
        return reshape(pack_bits(codes, {4, false}), join(part(x.dims(), 0, 3), {x.dim(3) / 2}));
    }

    Value decoded(Value x, size_t k) const {
        if (cache_bits() == 4)
            x = widened(
                    unpack_bits(flat(x), join(part(x.dims(), 0, 3), {x.dim(3) * 2}), {4, false})) -
                8;
        return convert(is_quantized() ? widened(x) * cache_scales(k) : x, op_[0].type());
    }

    Value for_each_head(Value x) const {
        const Expr heads = op_[0].dim(1);
        op_.graph.require(equal(heads % x.dim(1), 0), "{} heads cannot share {}",
                          {heads, x.dim(1)});
        const Dims dims{x.dim(0), heads, x.dim(2), x.dim(3)};
        Coordinates at = indices(dims);
        at[1] = at[1] / (heads / x.dim(1));
        return view(x, dims, at);
    }

    Value mask(Value keys) const {
        const bool causal = !op_.has_attribute("causal") || op_.flag("causal");
        const Value distance = (causal ? positions_ : past_ + number(added_ - 1)) - keys;
        const Value visible = test("$0 >= 0 && ($1 < 0 || $0 < $1)", {distance, number(window_)});
        Value addend = literal(op_.graph, element::f32, 0);
        if (const Value bias = op_.optional(Bias)) {
            const Dims dims{past_.dim(0), bias.dim(1), added_, keys.dim(3)};
            const Value whole = broadcast(widened(bias), join(part(dims, 0, 3), {bias.dim(3)}));
            addend = gather(whole, dims, indices(dims), {3}, {keys});
        }
        return select(visible, addend, literal_like(addend, -INFINITY));
    }

    const Op& op_;
    const Expr added_, capacity_;
    const int64_t window_;
    const bool rolls_;
    /// How many tokens came before, and the positions of the new ones.
    Value past_, positions_;
};

/// Linear attention, over [batch, position, head, feature].
Values gated_delta_net(const Op& op) {
    const auto normalised = [&](size_t k, const char* epsilon) {
        const Value x = widened(op[k]);
        return op.flag("fuse_qk_l2norm") ? x / sqrt(sum(x * x, {3}) + op.real(epsilon)) : x;
    };
    const Dims& dims = op[2].dims();
    const int64_t features = op.fixed(op[0].dim(3));
    const Dims state{dims[0], dims[2], features, dims[3]};
    require_extents(op[0], part(dims, 0, 2), "queries");
    op.graph.require(equal(dims[2] % op[0].dim(2), 0), "{} heads cannot share {}",
                     {dims[2], op[0].dim(2)});
    require_extents(op[1], op[0].dims(), "keys");
    require_extents(op[3], state, "state");
    for (size_t k : {4, 5})
        require_extents(op[k], part(dims, 0, 3), "gates");
    const CustomCall kernel{"ops/delta_rule.cuh", text("delta_rule<", features, ">"),
                            join(dims, {op[0].dim(2)}),
                            ceil_div(dims[0] * dims[2] * dims[3] * 32, flat_block)};
    const Values operands{normalised(0, "q_l2_norm_eps") / std::sqrt(features),
                          normalised(1, "k_l2_norm_eps"),
                          widened(op[2]),
                          widened(op[3]),
                          exp(widened(op[4])),
                          widened(op[5])};
    const Value both = op.graph.add(kernel, operands, element::f32, {count(dims) + count(state)});
    return {convert(reshape(slice(both, 0, 0, count(dims)), dims), op.output_type()),
            convert(reshape(slice(both, 0, count(dims), count(state)), state), op.output_type(1))};
}

const RowGroup rows({
    {"GatedDeltaNet", {0}, gated_delta_net},
    {"GroupQueryAttention", {0}, [](const Op& op) { return GroupQuery(op).lower(); }},
    {"ScaledDotProductAttention", {13}, attention_op},
});

} // namespace
} // namespace ov::nvidia_gpu
