#include "ir/views.hpp"
#include "passes/compressed.hpp"
#include "passes/passes.hpp"

namespace ov::nvidia_gpu {
namespace {

/// Widths that are multiples of 8 keep every slice of the merged result aligned.
bool can_merge(Value v) {
    const auto* op = v.as<MatMul>();
    return op && !op->epilogue.residual && !op->epilogue.activation && v.input(1).rank() == 2 &&
           v.input(1)->constant && divisible(v.dim(-1), 8);
}

} // namespace

void merge_sibling_matmuls(Graph& graph) {
    ValueSet outputs;
    for (const Terminal& output : graph.outputs)
        outputs.insert(output.value);
    ValueMap<Values> siblings;
    for (Value v : graph.live())
        if (can_merge(v) && !outputs.count(v))
            siblings[v.input(0)].push_back(v);

    ValueMap<Value> merged;
    graph.rewrite([&](Value old, const Values& inputs) -> Value {
        if (!can_merge(old))
            return {};
        // Weights that are compressed in different ways could only be joined unpacked.
        const auto compression = compression_of(old.input(1));
        Values family;
        for (Value sibling : siblings[old.input(0)])
            if (compression_of(sibling.input(1)) == compression)
                family.push_back(sibling);
        if (family.size() < 2 || !contains(family, old))
            return {};
        Value& whole = merged[family[0]];
        if (!whole) {
            // The later siblings' weights are not rebuilt yet. Being constant, they serve as is.
            Values weights, biases;
            bool any_bias = false;
            for (Value sibling : family) {
                absorb(sibling);
                const bool has_bias = sibling.as<MatMul>()->epilogue.bias;
                any_bias |= has_bias;
                weights.push_back(sibling.input(1));
                biases.push_back(has_bias ? sibling.input(2)
                                          : broadcast(literal_like(old, 0), {sibling.dim(-1)}));
            }
            Values operands{inputs[0], concat(weights, 0)};
            if (any_bias)
                operands.push_back(concat(biases, 0));
            Dims dims = old.dims();
            dims.back() = operands[1].dim(0);
            whole = graph.add(MatMul{{any_bias}}, operands, old.type(), dims);
            graph.current_origins.clear();
        }
        Expr start = 0;
        for (auto sibling = family.begin(); *sibling != old; ++sibling)
            start = start + sibling->dim(-1);
        return slice(whole, old.rank() - 1, start, old.dim(-1));
    });
}

} // namespace ov::nvidia_gpu
