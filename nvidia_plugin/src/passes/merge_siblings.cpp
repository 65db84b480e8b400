#include "ir/arithmetic.hpp"
#include "passes/compressed.hpp"
#include "passes/epilogues.hpp"
#include "passes/passes.hpp"

namespace ov::nvidia_gpu {
namespace {

/// A matmul, and its bias if it has one.
struct Sibling {
    Value product;
    Value bias;
    Value result;
};

Value merged(const std::vector<Sibling>& family, Value data) {
    // The later siblings' weights are not rebuilt yet. Being constant, they serve as is.
    Values weights, biases;
    bool any_bias = false;
    for (const auto& [product, bias, result] : family) {
        absorb(product);
        absorb(result);
        any_bias |= bool(bias);
        weights.push_back(product.input(1));
        biases.push_back(bias ? bias : broadcast(literal_like(product, 0), {product.dim(-1)}));
    }
    const Value whole = matmul(data, concat(weights, 0));
    return any_bias ? whole + concat(biases, 0) : whole;
}

} // namespace

void merge_sibling_matmuls(Graph& graph, const Precision& precision) {
    const Storage storage(precision);
    const auto users = graph.users();
    ValueMap<std::vector<Sibling>> by_data;
    ValueMap<Value> product_of;
    for (const auto& [product, epilogue] : find_epilogues(graph, storage)) {
        const LibraryPart fused(product, epilogue, storage);
        // Widths that are multiples of 8 keep every slice of the merged result aligned.
        if (product.as<MatMul>() && !fused.residual && !fused.activation &&
            product.input(1)->constant && divisible(product.dim(-1), 8) &&
            !contains(users.at(fused.result), fused.result)) {
            by_data[product.input(0)].push_back({product, fused.bias, fused.result});
            product_of[fused.result] = product;
        }
    }

    ValueMap<Value> wholes;
    graph.rewrite([&](Value old, const Values& inputs) -> Value {
        const Value product = product_of[old];
        if (!product)
            return {};
        // Weights that are compressed in different ways could only be joined unpacked.
        const auto compression = compression_of(product.input(1), precision);
        std::vector<Sibling> family;
        Expr start = 0;
        for (const Sibling& sibling : by_data[product.input(0)])
            if (compression_of(sibling.product.input(1), precision) == compression) {
                family.push_back(sibling);
                start = start + (sibling.product->id < product->id ? sibling.product.dim(-1) : 0);
            }
        if (family.size() < 2)
            return {};
        Value& whole = wholes[family[0].product];
        if (!whole) {
            whole = merged(family,
                           old == product ? inputs[0] : inputs[old.input(0) != product].input(0));
            graph.current_origins.clear();
        }
        return slice(whole, old.rank() - 1, start, old.dim(-1));
    });
}

} // namespace ov::nvidia_gpu
