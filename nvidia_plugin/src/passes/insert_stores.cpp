#include <utility>

#include "ir/strided.hpp"
#include "ir/views.hpp"
#include "passes/epilogues.hpp"
#include "passes/passes.hpp"

namespace ov::nvidia_gpu {
namespace {

class Inserter {
public:
    Inserter(const Graph& graph, const Precision& precision)
        : precision_(precision), storage_(precision) {
        for (Value v : graph.live())
            if (v.as<Fusion>())
                for (size_t k = LibraryPart(v.input(0), part(v->inputs, 1), storage_).length; k > 0;
                     --k)
                    if (v.input(k).is_map(Scalar::Add))
                        addends_[v.input(k)] = {v.input(k).input(0) == v.input(k - 1),
                                                storage_.of(v)};
    }

    Value rule(Value old, Values inputs) {
        if (old.as<Fusion>() || old.as<Dequantize>())
            return {};
        if (const auto addend = addends_.find(old); addend != addends_.end()) {
            // A library reads a bias or a residual densely, and in the type of its result.
            const auto [position, type] = addend->second;
            Value& v = inputs[position];
            const Value dense = per_channel(v) ? per_channel(v) : v;
            v = broadcast(in_memory(dense, type, is_dense(dense)), v.dims());
        } else if (is_opaque(old)) {
            for (size_t k = 0; k < inputs.size(); ++k)
                inputs[k] = operand(old, k, inputs[k]);
        } else if (!old->constant && !old.as<View>()) {
            std::transform(inputs.begin(), inputs.end(), inputs.begin(),
                           [this](Value v) { return narrowed(v); });
        } else {
            return {};
        }
        return with_inputs(old, inputs);
    }

    /// `v` itself if its base will lie in memory in this type and the layout suits.
    Value in_memory(Value v, Type type, bool layout_suits) {
        const bool computed_in_place = base_of(v).as<Literal>() || base_of(v).as<Formula>();
        if (layout_suits && !computed_in_place && storage_.of(v) == type)
            return v;
        Graph& graph = v.graph();
        // A copy belongs to the layers whose data it moves.
        const Origins consumer = std::exchange(graph.current_origins, v->origins);
        const Value stored = graph.add(Store{type}, {v}, v.type(), v.dims());
        graph.current_origins = consumer;
        return stored;
    }

private:
    Value operand(Value user, size_t k, Value v) {
        if (user.as<CustomCall>() || user.as<HostSync>())
            return in_memory(v, v.type(), is_dense(v));
        const Type type = storage_.of(user);
        if (user.as<Attention>() && k == 3) {
            const Value distinct = without_repeats(v);
            // The kernels read a row of the mask in order, or its one element.
            const auto layout = strided(distinct);
            const bool suits = layout && within(layout->strides.back(), 2) == 1;
            return broadcast(in_memory(distinct, storage_.of(v), suits), v.dims());
        }
        if (user.as<Attention>())
            return in_memory(v, type, has_aligned_rows(v, divisible(v.dim(-1), 8) ? 8 : 1));
        if (const auto* op = user.as<Convolution>(); op && k == 0 && !op->transposed)
            return in_memory(v, type, bool(as_channel_slice(v)));
        if (v.as<Dequantize>())
            return v;

        // Weights are laid out once with K contiguous, which is what tensor cores read.
        if (user.as<MatMul>() && k < 2 && !v->constant)
            return in_memory(v, type, bool(as_matrices(v, user.input(1).rank() == 2)));
        return in_memory(v, type, is_dense(v));
    }

    /// A large table that kernels read, such as embeddings, is kept in the narrow type too.
    Value narrowed(Value v) {
        const Value base = base_of(v);
        const Type type = precision_.stored(v.type());
        if (!base.as<Constant>() || base->precise || type.size() >= v.type().size() ||
            typical_count(base.dims()) <= small_constant)
            return v;
        const Value stored = in_memory(base, type, true);
        return v.as<View>() ? with_inputs(v, {stored}) : stored;
    }

    Precision precision_;
    Storage storage_;
    /// The additions that a library does, which of their inputs is not the product, and its type.
    ValueMap<std::pair<size_t, Type>> addends_;
};

} // namespace

void insert_stores(Graph& graph, const Precision& precision) {
    Inserter inserter(graph, precision);
    graph.rewrite([&](Value old, const Values& inputs) { return inserter.rule(old, inputs); });
    for (auto& [value, dims] : graph.outputs)
        value = inserter.in_memory(value, value.type(), is_dense(value));
}

} // namespace ov::nvidia_gpu
