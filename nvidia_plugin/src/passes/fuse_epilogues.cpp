#include "ir/arithmetic.hpp"
#include "passes/passes.hpp"

namespace ov::nvidia_gpu {
namespace {

/// A matmul or convolution taken apart, so that its epilogue can grow.
struct Product {
    explicit Product(Value v) : node(v), op(v->op), weights(v.input(1)) {
        if (epilogue().bias)
            bias = v.input(2);
        if (epilogue().residual)
            residual = v->inputs.back();
    }

    Epilogue& epilogue() {
        auto* convolution = std::get_if<Convolution>(&op);
        return convolution ? convolution->epilogue : std::get<MatMul>(op).epilogue;
    }

    Value build() {
        absorb(node);
        // cuDNN's precompiled fusions all have a bias.
        if (!bias && node.as<Convolution>() && (residual || epilogue().activation))
            bias = broadcast(literal_like(node, 0), {node.dim(-1)});
        epilogue().bias = bool(bias);
        epilogue().residual = bool(residual);
        Values inputs{node.input(0), weights};
        for (Value addend : {bias, residual})
            if (addend)
                inputs.push_back(addend);
        return node.graph().add(op, inputs, node.type(), node.dims());
    }

    Value node;
    Primitive op;
    Value weights;
    Value bias;
    Value residual;
};

bool takes_epilogue(Value v) {
    if (const auto* op = v.as<Convolution>())
        return !op->transposed && !op->epilogue.activation;
    return v.as<MatMul>() && v.input(1).rank() == 2 && !v.as<MatMul>()->epilogue.activation;
}

/// The constant vector that `v` repeats along all axes but the last, or null.
Value per_channel(Value v) {
    const Value distinct = without_repeats(v);
    if (count(distinct.dims()) != distinct.dim(-1) || !v.dim(-1).is_constant())
        return {};
    const Value vector = broadcast(reshape(distinct, {distinct.dim(-1)}), {v.dim(-1)});
    return vector->constant ? vector : Value();
}

Value fuse_activation(Value map, Product product, const Precision& precision) {
    // cuBLASLt's GELU is the tanh form, which is as close to the erf form as 16 bits can tell.
    const bool gelu =
        map.is_map(expression::gelu_tanh) ||
        (map.is_map(expression::gelu_erf) && precision.stored(map.type()).size() == 2);
    if (map.type() == element::f64)
        return {};
    if (map.is_map(expression::relu))
        product.epilogue().activation = Epilogue::Relu;
    else if (gelu && product.node.as<MatMul>())
        product.epilogue().activation = Epilogue::Gelu;
    else
        return {};
    return product.build();
}

Value fuse_operand(Value map, Product product, Value other, bool product_first,
                   const Storage& storage) {
    const bool adds = map.is_map(expression::add);
    const bool subtracts = map.is_map(expression::subtract) && product_first;
    const bool scales = map.is_map(expression::multiply);
    if (!(adds || subtracts || scales) || map.type() == element::f64)
        return {};
    const Value vector = per_channel(other);
    if (vector && !scales) {
        const Value addend = subtracts ? 0.0 - vector : vector;
        product.bias = product.bias ? product.bias + addend : addend;
    } else if (vector && product.weights->constant && !product.residual) {
        product.weights = product.weights * along(vector, 0, product.weights.rank());
        if (product.bias)
            product.bias = product.bias * vector;
    } else if (adds && !product.residual && !other->constant && !other.as<View>() &&
               storage.of(other) == storage.of(product.node)) {
        product.residual = other;
    } else {
        return {};
    }
    return product.build();
}

} // namespace

void fuse_epilogues(Graph& graph, const Precision& precision) {
    const auto users = graph.users();
    Storage storage(precision);
    graph.rewrite([&](Value old, const Values& inputs) -> Value {
        if (!old.as<Map>() || inputs.size() > 2)
            return {};
        // The later product first: the earlier one is then ready to be its residual.
        const bool reversed = inputs.back()->id > inputs[0]->id;
        for (size_t turn = 0; turn < inputs.size(); ++turn) {
            const size_t k = reversed ? 1 - turn : turn;
            if (!takes_epilogue(inputs[k]) || users.at(old.input(k)).size() > 1)
                continue;
            const Product product(inputs[k]);
            if (const Value fused =
                    inputs.size() == 1 ? fuse_activation(old, product, precision)
                                       : fuse_operand(old, product, inputs[1 - k], k == 0, storage))
                return fused;
        }
        return {};
    });
}

} // namespace ov::nvidia_gpu
