// ACTIVATIONS_SCALE_FACTOR says that a model's activations may pass f16's range by that factor. So
// products give their results divided by it, and the kernels that read those multiply them again.
#include "ir/arithmetic.hpp"
#include "passes/epilogues.hpp"
#include "passes/passes.hpp"

namespace ov::nvidia_gpu {

static bool is_activation(Value v) {
    return v.is_map(Scalar::Relu) || v.is_map(Scalar::GeluErf) || v.is_map(Scalar::GeluTanh);
}

/// Whether the multiplication costs no step, and takes no activation away from a library.
static bool only_kernels_read(Value v, const ValueMap<Values>& users) {
    return all_of(users.at(v), [&](Value user) {
        return user == v || (user.as<View>() ? only_kernels_read(user, users)
                                             : !is_opaque(user) && !is_activation(user));
    });
}

void scale_activations(Graph& graph, const Precision& precision) {
    const double factor = precision.activations_scale;
    if (factor <= 1 || precision.floats != element::f16)
        return;
    const auto users = graph.users();
    const auto has_bias = [&](Value product) {
        const Value sum = users.at(product)[0];
        return takes_epilogue(product) && users.at(product).size() == 1 &&
               sum.is_map(Scalar::Add) && sum.input(0) == product && per_channel(sum.input(1));
    };
    ValueSet large;
    graph.rewrite([&](Value old, const Values& inputs) -> Value {
        const bool biased = old.is_map(Scalar::Add) && has_bias(old.input(0));
        const Value linear = biased ? old.input(0) : old;
        Value result;
        if (takes_epilogue(linear) && linear.type() == element::f32 && !linear->constant &&
            linear.input(1)->constant && (biased || !has_bias(old)) &&
            only_kernels_read(old, users)) {
            // The kernel that computes the data can divide it too, which gives it the same room.
            Values operands = biased ? inputs[0]->inputs : inputs;
            const Value data = base_of(operands[0]);
            Value& divided =
                operands[data.as<Map>() && !is_activation(data) && !takes_epilogue(data.input(0))
                             ? 0
                             : 1];
            divided = divided * (1 / factor);
            absorb(linear);
            result = with_inputs(linear, operands);
            result = (biased ? result + per_channel(inputs[1]) * (1 / factor) : result) * factor;
        } else if (old.is_map(Scalar::Add) &&
                   any_of(inputs, [&](Value v) { return large.count(base_of(v)); })) {
            // A residual stream, which sums such results.
            result = with_inputs(old, inputs);
        }
        if (result)
            base_of(*large.insert(result).first)->precise = true;
        return result;
    });
}

} // namespace ov::nvidia_gpu
