#include "ir/views.hpp"
#include "passes/passes.hpp"

namespace ov::nvidia_gpu {
namespace {

/// Few results of many terms would occupy only a few blocks, so chunks of the terms are reduced
/// first. Null where that is not worth a second kernel.
Value reduce_in_chunks(Reduce::Kind kind, Value x, const Axes& axes, const Dims& result) {
    const size_t first = axes.front();
    const Dims before = part(x.dims(), 0, first), after = part(x.dims(), axes.back() + 1);
    const Dims reduced = pick(x.dims(), axes);
    // With an innermost axis that stays, a chunk is one thread's work, and otherwise a block's.
    const bool columns = count(after) != 1;
    const int64_t chunk = columns ? 64 : 4096;
    if (axes.back() - first + 1 != axes.size() ||
        typical_count(reduced) < (columns ? 512 : 65536) ||
        typical_count(result) >= (columns ? 16384 : 128))
        return {};
    const Expr terms = count(reduced), chunks = ceil_div(terms, chunk);
    const Dims dims = join(before, {chunks, chunk}, after);
    Coordinates at = indices(dims);
    at[first] = at[first] * chunk + at[first + 1];
    at.erase(at.begin() + first + 1);
    const Value padded = view_or(reshape(x, join(before, {terms}, after)), dims, at,
                                 less(at[first], terms), literal_like(x, kind.identity));
    Graph& graph = x.graph();
    const Dims partial_dims = join(before, {chunks, 1}, after);
    const Value partial = graph.add(Reduce{kind, {first + 1}}, {padded}, x.type(), partial_dims);
    const Type wide = x.type().is_real() && x.type().size() == 2 ? element::f32 : x.type();
    const Value stored = graph.add(Store{wide}, {partial}, x.type(), partial_dims);
    return reshape(
        graph.add(Reduce{kind, {first}}, {stored}, x.type(), join(before, {1, 1}, after)), result);
}

} // namespace

void split_reductions(Graph& graph) {
    graph.rewrite([](Value old, const Values& inputs) {
        const auto* op = old.as<Reduce>();
        return op ? reduce_in_chunks(op->kind, inputs[0], op->axes, old.dims()) : Value();
    });
}

} // namespace ov::nvidia_gpu
