// Brings what follows a product into the form product + bias + residual.
#include "ir/arithmetic.hpp"
#include "ir/host_values.hpp"
#include "passes/epilogues.hpp"
#include "passes/passes.hpp"

namespace ov::nvidia_gpu {
namespace {

/// f16 has little range to spare, so weights in it take no scale that is far from 1. A
/// convolution's may, in up to half of its channels: batch norms silence some, and an unfused scale
/// would cost a step.
bool fits_weights(Value scales, Value product, const Storage& storage) {
    HostValues host;
    const int64_t channels = scales.dim(0).constant_term();
    int64_t extreme = 0;
    for (int64_t k = 0; storage.of(product) == element::f16 && k < channels; ++k) {
        const auto scale = host.element(scales, {k});
        const double size = scale ? std::abs(real_from_bits(scale->constant_term())) : 1;
        extreme += size != 0 && (size <= 0x1p-8 || size >= 0x1p8);
    }
    return extreme <= (product.as<Convolution>() ? channels / 2 : 0);
}

struct Linear {
    Value product;
    Value weights = product.input(1);
    Value bias = {};
    Value residual = {};

    /// Takes in `map`, whose other operand is `other`, if the form can hold it.
    bool take(Value map, Value other, bool product_first, const Storage& storage) {
        const bool adds = map.is_map(Scalar::Add), scales = map.is_map(Scalar::Multiply);
        const bool subtracts = map.is_map(Scalar::Subtract) && product_first;
        const Value vector = adds || subtracts || scales ? per_channel(other) : Value();
        if (vector && !scales) {
            const Value addend = subtracts ? 0.0 - vector : vector;
            bias = bias ? bias + addend : addend;
        } else if (vector && weights->constant && !residual &&
                   fits_weights(vector, product, storage)) {
            weights = weights * along(vector, 0, weights.rank());
            bias = bias ? bias * vector : bias;
        } else if (adds && !residual && suits_as_residual(other, product, storage)) {
            residual = other;
        } else {
            return false;
        }
        return true;
    }

    Value build(bool before_activation) {
        // cuDNN's precompiled fusions all have a bias.
        if (!bias && product.as<Convolution>() && (residual || before_activation))
            bias = broadcast(literal_like(product, 0), {product.dim(-1)});
        Value sum = with_inputs(product, {product.input(0), weights});
        for (Value addend : {bias, residual})
            sum = addend ? sum + addend : sum;
        return sum;
    }
};

} // namespace

void fold_into_products(Graph& graph, const Precision& precision) {
    const auto users = graph.users();
    const Storage storage(precision);
    ValueMap<Linear> built;
    graph.rewrite([&](Value old, const Values& inputs) -> Value {
        if (!old.as<Map>() || inputs.size() > 2)
            return {};
        // The later product first: the earlier one is then ready to be its residual.
        const bool reversed = inputs.back()->id > inputs[0]->id;
        for (size_t turn = 0; turn < inputs.size(); ++turn) {
            const size_t k = reversed ? 1 - turn : turn;
            const auto known = built.find(inputs[k]);
            if ((known == built.end() && !takes_epilogue(inputs[k])) ||
                users.at(old.input(k)).size() > 1)
                continue;
            Linear form = known == built.end() ? Linear{inputs[k]} : known->second;
            if (old.is_map(Scalar::Relu) && !form.bias) {
                absorb(inputs[k]);
                return map(Scalar::Relu, {form.build(true)});
            }
            if (inputs.size() == 1 || !form.take(old, inputs[1 - k], k == 0, storage))
                continue;
            absorb(inputs[k]);
            const Value result = form.build(false);
            built.insert_or_assign(result, form);
            return result;
        }
        return {};
    });
}

} // namespace ov::nvidia_gpu
