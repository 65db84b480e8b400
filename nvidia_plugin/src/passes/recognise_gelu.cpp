// GELU is x (1 + f(p(x))) / 2, with f erf or tanh and p a polynomial. Exporters order and bracket
// that in many ways, so the arithmetic is multiplied out and its coefficients are compared.
#include <cmath>

#include "ir/arithmetic.hpp"
#include "ir/host_values.hpp"
#include "passes/epilogues.hpp"
#include "passes/passes.hpp"

namespace ov::nvidia_gpu {
namespace {

/// Coefficients by the powers of x and of f(p(x)).
using Polynomial = std::map<std::pair<int, int>, double>;

Polynomial times(const Polynomial& a, const Polynomial& b) {
    Polynomial result;
    for (const auto& [p, c] : a)
        for (const auto& [q, d] : b)
            result[{p.first + q.first, p.second + q.second}] += c * d;
    return result;
}

/// To the precision of constants that were saved as f16.
bool is_close(const std::optional<Polynomial>& found, const Polynomial& wanted) {
    return found && found->size() == wanted.size() &&
           std::equal(wanted.begin(), wanted.end(), found->begin(), [](auto& a, auto& b) {
               return a.first == b.first && std::abs(b.second / a.second - 1) < 1e-3;
           });
}

struct Expansion {
    std::optional<Polynomial> of(Value v, int depth = 0) {
        constexpr int deepest = 6;
        if (const auto number = host.uniform(v))
            return Polynomial{{{0, 0}, *number}};
        const bool is_x = v.as<MatMul>() || (v.is_map(Scalar::Add) && v.input(0).as<MatMul>() &&
                                             per_channel(v.input(1)));
        if (is_x || v.is_map(Scalar::Erf) || v.is_map(Scalar::Tanh)) {
            Value& variable = is_x ? x : f;
            if (variable && variable != v)
                return std::nullopt;
            variable = v;
            return Polynomial{{{is_x, !is_x}, 1}};
        }
        if (!v.as<Map>() || v->inputs.size() != 2 || depth == deepest)
            return std::nullopt;
        parts.push_back(v);
        auto a = of(v.input(0), depth + 1);
        const auto b = a ? of(v.input(1), depth + 1) : a;
        if (!b)
            return std::nullopt;
        const auto number = host.uniform(v.input(1));
        if (v.is_map(Scalar::Multiply))
            return times(*a, *b);
        if (v.is_map(Scalar::Divide) && number)
            return times(*a, {{{0, 0}, 1 / *number}});
        if (v.is_map(Scalar::Power) && number == 3)
            return times(*a, times(*a, *a));
        if (!v.is_map(Scalar::Add))
            return std::nullopt;
        for (const auto& [powers, coefficient] : *b)
            (*a)[powers] += coefficient;
        return a;
    }

    HostValues& host;
    Value x = {}, f = {};
    Values parts = {};
};

} // namespace

void recognise_gelu(Graph& graph) {
    HostValues host;
    graph.rewrite([&](Value old, const Values& inputs) -> Value {
        if (!old.is_map(Scalar::Multiply) || !old.type().is_real())
            return {};
        const Value v = with_inputs(old, inputs);
        Expansion expansion{host};
        if (!is_close(expansion.of(v), {{{1, 0}, 0.5}, {{1, 1}, 0.5}}))
            return v;
        const bool erf = expansion.f.is_map(Scalar::Erf);
        const double slope = std::sqrt(erf ? 0.5 : 2 / M_PI);
        Polynomial argument{{{1, 0}, slope}};
        if (!erf)
            argument[{3, 0}] = slope * 0.044715;
        if (!is_close(expansion.of(expansion.f.input(0)), argument))
            return v;
        for (Value part : join(expansion.parts, {expansion.f}))
            absorb(part);
        return map(erf ? Scalar::GeluErf : Scalar::GeluTanh, {expansion.x});
    });
}

} // namespace ov::nvidia_gpu
