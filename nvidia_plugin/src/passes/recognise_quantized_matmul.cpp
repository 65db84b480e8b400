// Dynamic quantization multiplies 8-bit integers, and converts the sums to reals at once. Every
// floating-point type holds such factors exactly, so the tensor cores can do that work.
#include <cmath>

#include "ir/arithmetic.hpp"
#include "passes/passes.hpp"

namespace ov::nvidia_gpu {
namespace {

bool has_8_bits(Value v) {
    if (const auto* known = v.as<Literal>())
        return known->bits >= INT8_MIN && known->bits <= UINT8_MAX;
    if (v.type().size() == 1)
        return true;
    return (v.as<View>() || v.is_map(Scalar::Convert)) && has_8_bits(v.input(0));
}

bool is_quantized(Value v) {
    const Value base = base_of(v);
    return has_8_bits(v) || (base.is_map(Scalar::Subtract) && has_8_bits(base.input(0)) &&
                             has_8_bits(base.input(1)));
}

/// The operands, if `total` is the plain form of a matmul of quantized numbers.
std::optional<std::pair<Value, Value>> quantized_operands(Value total) {
    const auto* op = total.as<Reduce>();
    const size_t rank = total.rank();
    if (!op || op->kind.op != Scalar::Add || rank < 3 || op->axes != Axes{rank - 1} ||
        (total.type() != element::i32 && total.type() != element::i64) ||
        !total.input(0).is_map(Scalar::Multiply))
        return std::nullopt;
    const Value terms = total.input(0);
    const Value a = without_repeats(terms.input(0)), b = without_repeats(terms.input(1));
    if (!is_quantized(a) || !is_quantized(b) || a.dim(-2) != 1 || b.dim(-3) != 1 ||
        a.dim(-1) != b.dim(-1) || a.dim(-1) != terms.dim(-1) || !a.dim(-1).is_constant())
        return std::nullopt;
    return std::pair(squeeze(a, {rank - 2}), squeeze(b, {rank - 3}));
}

} // namespace

void recognise_quantized_matmul(Graph& graph) {
    graph.rewrite([&](Value old, const Values& inputs) -> Value {
        if (!old.is_map(Scalar::Convert) || old.type() != element::f32)
            return {};
        const Value total = base_of(inputs[0]);
        const auto operands = quantized_operands(total);
        if (!operands)
            return {};
        const auto [a, b] = *operands;
        absorb(total);
        // The sums are stored divided by a power of two, so that they fit f16.
        const int shift = std::ilogb(std::max<double>(a.dim(-1).constant_term(), 1)) + 1;
        Value sums =
            matmul(convert(a, element::f32), convert(b, element::f32) * std::ldexp(1.0, -shift));
        sums = broadcast(unsqueeze(sums, {sums.rank()}), total.dims());
        if (const auto* rearranged = inputs[0].as<View>())
            sums = view(sums, old.dims(), rearranged->at);
        return map("ldexp($0, " + std::to_string(shift) + ")", {sums});
    });
}

} // namespace ov::nvidia_gpu
