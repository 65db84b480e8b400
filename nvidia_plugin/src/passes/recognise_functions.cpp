// Functions that exporters spell out in a way that gives NaN where the function itself has a value.
#include "ir/arithmetic.hpp"
#include "ir/host_values.hpp"
#include "passes/passes.hpp"

namespace ov::nvidia_gpu {
namespace {

/// The map under operand k of `v`, if it is this operation.
Value operand(Value v, size_t k, Scalar op) {
    return v && base_of(v.input(k)).is_map(op) ? base_of(v.input(k)) : Value();
}

Value reduction(Value v, size_t k, Reduce::Kind kind) {
    const Value base = v ? base_of(v.input(k)) : v;
    return base && base.as<Reduce>() && base.as<Reduce>()->kind.op == kind.op ? base : Value();
}

/// Whether operand k of a sum is the m of m + log(sum(exp(x - m))), where m = max(x).
bool is_peak_of_logsumexp(Value sum, size_t k) {
    const Value peak = reduction(sum, k, Reduce::Max);
    const Value total = reduction(operand(sum, 1 - k, Scalar::Log), 0, Reduce::Sum);
    const Value shifted = operand(operand(total, 0, Scalar::Exp), 0, Scalar::Subtract);
    return peak && shifted && base_of(shifted.input(1)) == peak &&
           base_of(shifted.input(0)) == base_of(peak.input(0));
}

/// The atan(y / x) to which π is added for some quadrants.
ValueSet angles_of_points(const Graph& graph) {
    HostValues host;
    ValueSet found;
    for (Value v : graph.live())
        for (size_t k = 0; k < 2 && (v.is_map(Scalar::Add) || v.is_map(Scalar::Subtract)); ++k)
            if (const Value angle = operand(v, k, Scalar::Atan); operand(angle, 0, Scalar::Divide))
                if (std::abs(std::abs(host.uniform(v.input(1 - k)).value_or(0)) - M_PI) < 1e-2)
                    found.insert(angle);
    return found;
}

} // namespace

void recognise_functions(Graph& graph) {
    const ValueSet angles = angles_of_points(graph);
    graph.rewrite([&](Value old, const Values& inputs) -> Value {
        if (angles.count(old)) {
            const Value quotient =
                map("$0 == 0 && $1 == 0 ? $T(0) : $0 / $1", base_of(inputs[0])->inputs);
            return with_inputs(
                old, {inputs[0].as<View>() ? with_inputs(inputs[0], {quotient}) : quotient});
        }
        for (size_t k = 0; k < 2 && old.is_map(Scalar::Add) && old.type().is_real(); ++k)
            if (is_peak_of_logsumexp(old, k))
                return map("isinf($0) ? $0 : $0 + $1", {inputs[k], inputs[1 - k]});
        return {};
    });
}

} // namespace ov::nvidia_gpu
