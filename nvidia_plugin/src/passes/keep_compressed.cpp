// Until this pass, compressed weights are constants like any other, and so take part in merging and
// in folding scales. Whatever else reads them gets them unpacked when the model loads.
#include "ir/arithmetic.hpp"
#include "passes/compressed.hpp"
#include "passes/passes.hpp"

namespace ov::nvidia_gpu {

void keep_compressed(Graph& graph, const Precision& precision) {
    graph.rewrite([&](Value old, const Values& inputs) -> Value {
        const bool may_read_weights = (old.as<Gather>() || old.as<MatMul>()) && !old->constant;
        const Value weights =
            may_read_weights ? as_compressed(inputs[old.as<MatMul>() ? 1 : 0], precision) : Value();
        // What makes a product a lookup shows only in its plain weights.
        if (!weights ||
            (old.as<MatMul>() && weights.as<Dequantize>()->packing.is_real() && is_lookup(old)))
            return {};
        if (old.as<MatMul>())
            return with_inputs(old, {inputs[0], weights});
        const Value rows = unpacked(weights, [&](Value v) {
            return graph.add(old->op, join({v}, part(inputs, 1)), v.type(), old.dims());
        });
        return convert(rows, old.type());
    });
}

} // namespace ov::nvidia_gpu
