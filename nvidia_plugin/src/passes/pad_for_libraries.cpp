// The libraries' fast kernels need rows that are multiples of 16 bytes. For a large product, zeros
// that fill them up cost less than a slow kernel does.
#include "ir/arithmetic.hpp"
#include "passes/epilogues.hpp"
#include "passes/passes.hpp"

namespace ov::nvidia_gpu {
namespace {

Value padded(Value v, size_t axis, int64_t unit) {
    Dims after(v.rank(), 0);
    after[axis] = ceil_div(v.dim(axis), unit) * unit - v.dim(axis);
    return after[axis] == 0 ? v : pad(v, Dims(v.rank(), 0), after, literal_like(v, 0));
}

bool is_large_and_odd(Value product, int64_t unit) {
    constexpr double large = 1e9;
    const Value weights = product.input(1);
    const auto* convolution = product.as<Convolution>();
    return weights->constant && is_static(weights.dims()) &&
           product.input(0).dim(-1).is_constant() && (!convolution || convolution->groups == 1) &&
           2 * typical_count(join(product.dims(), {terms_of_each_sum(product)})) >= large &&
           (!divisible(weights.dim(0), unit) ||
            (!divisible(weights.dim(-1), unit) && weights.dim(-1) != 4));
}

} // namespace

void pad_for_libraries(Graph& graph, const Precision& precision) {
    const Storage storage(precision);
    const auto unit_of = [&](Value v) { return int64_t(16 / storage.of(v).size()); };
    // A table that a gather reads too would be held twice.
    std::set<Dims> tables;
    for (Value v : graph.live())
        if (v.as<Gather>())
            tables.insert(v.input(0).dims());
    ValueSet members;
    for (const auto& [product, epilogue] : find_epilogues(graph, storage)) {
        if (product->constant || (unit_of(product) == 4 && !precision.tf32) || is_lookup(product) ||
            !is_large_and_odd(product, unit_of(product)) || tables.count(product.input(1).dims()))
            continue;
        const LibraryPart fused(product, epilogue, storage);
        members.insert(product);
        if (!divisible(product.dim(-1), unit_of(product)))
            members.insert(epilogue.begin(),
                           epilogue.begin() + (fused.residual ? bool(fused.bias) : fused.length));
    }
    if (members.empty())
        return;
    ValueMap<Value> wide;
    graph.rewrite([&](Value old, Values inputs) -> Value {
        if (!members.count(old))
            return {};
        const size_t last = old.rank() - 1;
        Dims dims = old.dims();
        if (old.as<Map>()) {
            const size_t own = wide.count(old.input(0)) ? 0 : 1;
            dims = (inputs[own] = wide.at(old.input(own))).dims();
            if (inputs.size() == 2)
                inputs[1 - own] = broadcast(
                    padded(per_channel(inputs[1 - own]), 0, dims[last].constant_term()), dims);
        } else {
            // An image's four channels have kernels of their own.
            const int64_t unit = unit_of(old), channels = inputs[0].dim(-1) == 4 ? 4 : unit;
            inputs = {padded(inputs[0], last, channels),
                      padded(padded(inputs[1], 0, unit), inputs[1].rank() - 1, channels)};
            dims[last] = inputs[1].dim(0);
        }
        wide[old] = graph.add(old->op, inputs, old.type(), dims);
        return slice(wide[old], last, 0, old.dim(-1));
    });
}

} // namespace ov::nvidia_gpu
