#include "ir/arithmetic.hpp"
#include "ir/host_values.hpp"
#include "ir/strided.hpp"
#include "passes/passes.hpp"

namespace ov::nvidia_gpu {
namespace {

/// scores = query · keyᵀ · scale + mask
struct Scores {
    Value query;
    Value key;
    double scale = 1;
    Value mask = {};
    bool mask_replaces = false;
};

class Matcher {
public:
    Value match(Value probabilities, Value transposed_value) {
        Value outer = unwrap(probabilities);
        // PyTorch's exports turn the NaN of a fully masked row into zeros.
        const bool zero_when_masked =
            outer.is_map(Scalar::Select) && host_.uniform(outer.input(1)) == 0 &&
            outer.input(0).is_map(Scalar::IsNan) && outer.input(0).input(0) == outer.input(2);
        if (zero_when_masked)
            outer = unwrap(outer.input(2));
        const Value logits = softmax_input(regroups_batch(outer) ? unwrap(outer.input(0)) : outer);
        auto scores = logits ? match_scores(logits) : std::nullopt;
        if (regroups_batch(outer))
            scores = regrouped(scores, outer);
        if (!scores)
            return {};
        auto [query, key, scale, mask, mask_replaces] = *scores;
        // A dynamic mask may stretch a single query or key.
        query = stretch(unscaled(query, scale), probabilities.dim(-2));
        key = stretch(unscaled(key, scale), probabilities.dim(-1));
        const Value value = swap_last_axes(transposed_value);
        if (query.type() != value.type())
            return {};
        for (Value v : matched_)
            absorb(v);
        return attention(query, key, value, mask, {scale, false, zero_when_masked, mask_replaces});
    }

private:
    static Value stretch(Value x, const Expr& positions) {
        Dims dims = x.dims();
        dims[x.rank() - 2] = positions;
        return broadcast(x, dims);
    }

    static bool is_broadcast(Value v) {
        if (!v.as<View>() || v.input(0).rank() != v.rank())
            return false;
        const Coordinates own = indices(v.dims());
        for (size_t k = 0; k < own.size(); ++k) {
            const Expr& from = v.input(0).dim(k);
            if (broadcast_extent(from, v.dim(k)) != v.dim(k) ||
                v.as<View>()->at[k] != (from == v.dim(k) ? own[k] : own[k] * at_least(from, 2)))
                return false;
        }
        return true;
    }

    /// Some models merge the batch and the heads for the matmuls, and part them for the mask.
    static bool regroups_batch(Value v) {
        return v.as<View>() && v.rank() >= 2 && v.input(0).rank() >= 2 && is_dense(v) &&
               v.dim(-1) == v.input(0).dim(-1) && v.dim(-2) == v.input(0).dim(-2);
    }

    static std::optional<Scores> regrouped(std::optional<Scores> scores, Value reshaped) {
        const auto batch = [](Value v) { return part(v.dims(), 0, v.rank() - 2); };
        for (Value* operand : scores ? std::vector{&scores->query, &scores->key, &scores->mask}
                                     : std::vector<Value*>())
            if (*operand) {
                const Dims matrix = part(operand->dims(), operand->rank() - 2);
                *operand = reshape(broadcast(*operand, join(batch(reshaped.input(0)), matrix)),
                                   join(batch(reshaped), matrix));
            }
        return scores;
    }

    /// Looks through broadcasts and changes of floating-point precision.
    Value unwrap(Value v) {
        while (is_broadcast(v) || ((v.is_map(Scalar::Convert) || v.is_map(Scalar::RoundToF16) ||
                                    v.is_map(Scalar::RoundToBf16)) &&
                                   v.input(0).type().is_real())) {
            v = v.input(0);
        }
        matched_.push_back(v);
        return v;
    }

    static bool reduces_rows(Value v, Reduce::Kind kind, Value x) {
        const Value base = is_broadcast(v) ? v.input(0) : v;
        const auto* op = base.as<Reduce>();
        return op && op->kind.op == kind.op && op->axes == Axes{x.rank() - 1} && base.input(0) == x;
    }

    static Value softmax_input(Value v) {
        if (!v.is_map(Scalar::Divide) || !v.input(0).is_map(Scalar::Exp) ||
            !reduces_rows(v.input(1), Reduce::Sum, v.input(0)))
            return {};
        const Value shifted = v.input(0).input(0);
        const bool stable = shifted.is_map(Scalar::Subtract) &&
                            reduces_rows(shifted.input(1), Reduce::Max, shifted.input(0));
        return stable ? shifted.input(0) : shifted;
    }

    /// The operand that a multiplication or division scales by one known number.
    std::optional<std::pair<Value, double>> scaling(Value v) {
        if (v.is_map(Scalar::Divide))
            if (const auto divisor = host_.uniform(v.input(1)))
                return std::pair(v.input(0), 1 / *divisor);
        if (v.is_map(Scalar::Multiply))
            for (size_t k : {0, 1})
                if (const auto factor = host_.uniform(v.input(k)))
                    return std::pair(v.input(1 - k), *factor);
        return std::nullopt;
    }

    Value unscaled(Value x, double& scale) {
        const auto scaled = scaling(base_of(x));
        if (!scaled)
            return x;
        matched_.push_back(base_of(x));
        scale *= scaled->second;
        return x.as<View>() ? with_inputs(x, {scaled->first}) : scaled->first;
    }

    static Scores with_mask(Scores scores, Value mask) {
        mask = without_repeats(mask);
        scores.mask =
            scores.mask ? convert(scores.mask, element::f32) + convert(mask, element::f32) : mask;
        return scores;
    }

    std::optional<Scores> match_scores(Value v, int depth = 0) {
        constexpr int longest_chain = 8;
        const size_t mark = matched_.size();
        const auto scores = depth < longest_chain ? match_step(unwrap(v), depth + 1) : std::nullopt;
        if (!scores)
            matched_.resize(mark);
        return scores;
    }

    std::optional<Scores> match_step(Value v, int depth) {
        if (v.as<MatMul>())
            return Scores{v.input(0), v.input(1)};
        if (regroups_batch(v))
            return regrouped(match_scores(v.input(0), depth), v);
        // A floor under the masked scores, which the mask can carry as it swallows any score.
        if (const auto floor = v.is_map(Scalar::Maximum) ? host_.uniform(v.input(1)) : std::nullopt;
            floor && *floor < -1e30) {
            auto scores = match_scores(v.input(0), depth);
            if (scores && scores->mask)
                scores->mask = maximum(scores->mask, literal_like(scores->mask, *floor));
            return scores;
        }
        if (const auto scaled = scaling(v)) {
            auto scores = match_scores(scaled->first, depth);
            if (scores) {
                scores->scale *= scaled->second;
                if (scores->mask)
                    scores->mask = convert(scores->mask, element::f32) * scaled->second;
            }
            return scores;
        }
        for (size_t k : {0, 1}) {
            if (v.is_map(Scalar::Add))
                if (const auto scores = match_scores(v.input(k), depth))
                    return with_mask(*scores, v.input(1 - k));
            if (!v.is_map(Scalar::Select))
                continue;
            // The kernels tell a replaced score from a masked one by its size.
            const auto filler = host_.uniform(v.input(2 - k));
            if (!filler || !(*filler < -1e30))
                continue;
            if (auto scores = match_scores(v.input(1 + k), depth)) {
                const Value drop = literal(v.graph(), element::f32, *filler);
                const Value keep =
                    scores->mask ? convert(scores->mask, element::f32) : literal_like(drop, 0);
                scores->mask =
                    select(without_repeats(v.input(0)), k ? drop : keep, k ? keep : drop);
                scores->mask_replaces = true;
                return scores;
            }
        }
        return std::nullopt;
    }

    HostValues host_;
    Values matched_;
};

} // namespace

void recognise_attention(Graph& graph) {
    const auto users = graph.users();
    graph.rewrite([&](Value old, const Values& inputs) -> Value {
        if (!old.as<MatMul>() || users.at(base_of(old.input(0))).size() > 1)
            return {};
        const Value fused = Matcher().match(inputs[0], inputs[1]);
        return fused ? broadcast(fused, old.dims()) : fused;
    });
}

} // namespace ov::nvidia_gpu
