// Models compare a tensor with its own maximum. Kernels compute in f32, so one side may have been
// rounded on its way through memory while the other was not.
#include "ir/arithmetic.hpp"
#include "passes/passes.hpp"

namespace ov::nvidia_gpu {
namespace {

bool is_comparison(Value v) {
    const auto* op = v.as<Map>();
    return op && op->op >= Scalar::Equal && op->op <= Scalar::GreaterEqual &&
           v.input(0).type().is_real();
}

/// The reductions whose results reach a comparison unchanged.
ValueSet compared_reductions(const Graph& graph) {
    const Values nodes = graph.live();
    ValueSet compared;
    for (auto v = nodes.rbegin(); v != nodes.rend(); ++v) {
        const bool passes_on = v->as<View>() || v->as<Store>() || v->as<Piecewise>() ||
                               v->as<Reduce>() || v->is_map(Scalar::Maximum) ||
                               v->is_map(Scalar::Minimum);
        if (is_comparison(*v) || (passes_on && compared.count(*v)))
            compared.insert((*v)->inputs.begin(), (*v)->inputs.end());
    }
    return compared;
}

} // namespace

void make_comparisons_exact(Graph& graph, const Precision& precision) {
    const ValueSet compared = compared_reductions(graph);
    graph.rewrite([&](Value old, Values inputs) -> Value {
        const auto* op = old.as<Reduce>();
        if (op && compared.count(old) && precision.stored(old.type()).size() < old.type().size())
            return graph.add(Reduce{op->kind, op->axes, true}, inputs, old.type(), old.dims());
        // A model in 16 bits compares numbers of 16 bits.
        const Type type = is_comparison(old) ? inputs[0].type() : element::f32;
        if (type.size() != 2 || precision.stored(type) != type)
            return {};
        for (Value& v : inputs)
            v = map(type == element::f16 ? Scalar::RoundToF16 : Scalar::RoundToBf16, {v});
        return map(*old.as<Map>(), inputs, old.type());
    });
}

} // namespace ov::nvidia_gpu
