// Marks the values that 16 bits would harm, by what they are used for. They stay f32 in memory.
#include "ir/arithmetic.hpp"
#include "ir/host_values.hpp"
#include "passes/passes.hpp"

namespace ov::nvidia_gpu {
namespace {

/// A product of no more terms transforms points, and is no layer of a network.
constexpr int64_t most_coordinates = 8;

bool is_product(Value v) { return v.as<MatMul>() || v.as<Convolution>() || v.as<Contraction>(); }

/// Whether its operands become an index, a coordinate, an angle or the like, in which the last bits
/// count, or are cast by a model that has chosen f32 for them.
bool needs_exact_operands(Value v) {
    if (const auto* op = v.as<Map>())
        return !v.type().is_real() || info(op->op).kind == ScalarInfo::Sensitive;
    return v.as<CustomCall>() || v.as<HostSync>();
}

class Marker {
public:
    Marker(const Graph& graph, const Precision& precision) : precision_(precision) {
        // What becomes of a body's results is not known here.
        for (size_t k = 0; graph.is_body && k < graph.outputs.size(); ++k)
            exact_.insert(graph.outputs[k].value);
    }

    /// To be called for each node after its users.
    void look_back(Value v) {
        if (v.is_map(Scalar::Exp) || (exponentiated_.count(v) && !is_opaque(v)))
            exponentiated_.insert(v->inputs.begin(), v->inputs.end());
        // A mask's -3.4e38 does not fit f16.
        if (v.as<Attention>() && v->inputs.size() > 3)
            exact_.insert(v.input(3));
        const bool wanted = exact_.count(v) && !is_given(v) && !v.as<Append>() && is_narrowed(v);
        if (is_product(v) && !v.as<Convolution>())
            v->precise |= is_lookup(v) ||
                          (wanted && provably_at_least(most_coordinates, terms_of_each_sum(v)));
        else if (!is_opaque(v) && !v.as<Dequantize>())
            v->precise |= wanted;
        v->precise |= is_marked_by_model(v) && is_narrowed(v) && !v.as<Append>() && !is_given(v);
        if (v->precise || needs_exact_operands(v))
            exact_.insert(v->inputs.begin(), v->inputs.end());
    }

    /// To be called for each node after its inputs.
    void look_ahead(Value v) {
        const auto is_score = [&](Value input) { return scores_.count(input); };
        const bool compares_two = is_product(v) && !v.as<Convolution>() && !v.input(0)->constant &&
                                  !v.input(1)->constant && !v.input(1).as<Dequantize>();
        if (exponentiated_.count(v) && (is_opaque(v) ? compares_two : any_of(v->inputs, is_score)))
            scores_.insert(v);
        if (v.as<Constant>() ? has_large_whole_numbers(v) : v.as<Literal>() && exceeds_f16(v))
            large_.insert(v);
        const auto is_large = [&](Value input) { return large_.count(base_of(input)); };
        v->precise |=
            is_score(v) || large_.count(v) || (v.as<Map>() && any_of(v->inputs, is_large));
    }

private:
    /// Weights that the file holds in 16 bits lose nothing by staying so.
    bool is_narrowed(Value v) const {
        const Type stored = precision_.stored(v.type());
        return stored != v.type() && stored.size() == 2 &&
               !(v.is_map(Scalar::Convert) && v->constant && v.input(0).type() == stored);
    }

    static bool exceeds_f16(Value literal) {
        const double size = std::abs(*HostValues().uniform(literal));
        return literal.type().is_real() && size > largest_f16 && std::isfinite(size);
    }

    const Precision& precision_;
    ValueSet exact_, exponentiated_, scores_, large_;
};

} // namespace

void keep_precise(Graph& graph, const Precision& precision) {
    const Values nodes = graph.live();
    Marker marker(graph, precision);
    std::for_each(nodes.rbegin(), nodes.rend(), [&](Value v) { marker.look_back(v); });
    for (Value v : nodes)
        marker.look_ahead(v);
    // Compressed weights are unpacked to one type, for all the matmuls that read them.
    const Values packed =
        those(nodes, [](Value v) { return v.as<MatMul>() && v.input(1).as<Dequantize>(); });
    for (Value v : packed)
        v.input(1)->precise |= v->precise;
    for (Value v : packed)
        v->precise |= v.input(1)->precise;
}

void round_compared_values(Graph& graph, const Precision& precision) {
    graph.rewrite([&](Value old, const Values& inputs) -> Value {
        const auto* op = old.as<Map>();
        const Type type = op ? inputs[0].type() : element::f32;
        if (!type.is_real() || type.size() != 2 || precision.stored(type) != type ||
            info(op->op).kind != ScalarInfo::Comparison)
            return {};
        const Scalar round = type == element::f16 ? Scalar::RoundToF16 : Scalar::RoundToBf16;
        return with_inputs(old, each(inputs, [&](Value v) { return map(round, {v}); }));
    });
}

} // namespace ov::nvidia_gpu
