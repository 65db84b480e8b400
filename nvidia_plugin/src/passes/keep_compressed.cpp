// Until these passes, compressed weights are constants like any other, and so take part in merging
// and in folding scales. Whatever else reads them gets them unpacked when the model loads.
#include "ir/arithmetic.hpp"
#include "passes/packed_matmul.hpp"
#include "passes/passes.hpp"

namespace ov::nvidia_gpu {

void gather_from_compressed(Graph& graph) {
    graph.rewrite([&](Value old, const Values& inputs) -> Value {
        const auto table =
            old.as<Gather>() && !old->constant ? CompressedWeights::find(inputs[0]) : std::nullopt;
        if (!table)
            return {};
        const Value rows = table->unpacked([&](Value v) {
            return graph.add(old->op, join({v}, part(inputs, 1)), v.type(), old.dims());
        });
        return convert(rows, old.type());
    });
}

void multiply_by_compressed(Graph& graph, const Precision& precision) {
    graph.rewrite([&](Value old, Values inputs) -> Value {
        const auto weights =
            old.as<MatMul>() && !old->constant ? CompressedWeights::find(inputs[1]) : std::nullopt;
        if (!weights)
            return {};
        const Type storage = precision.stored(old.type());
        const Expr few_rows = inputs[1].rank() == 2 ? has_few_rows(old.dims()) : 0;
        Value unpacked;
        if (few_rows != 1) {
            // A step whose result is empty is skipped.
            const Value all = weights->unpacked([](Value v) { return v; });
            const Value needed = slice(all, 0, 0, all.dim(0) * (1 - few_rows));
            inputs[1] = unpacked = graph.add(Store{storage}, {needed}, old.type(), needed.dims());
        }
        const Value product = graph.add(old->op, inputs, old.type(), old.dims());
        return few_rows == 0 ? product : packed_matmul(product, *weights, unpacked, storage);
    });
}

} // namespace ov::nvidia_gpu
