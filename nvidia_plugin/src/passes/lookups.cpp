// TF32 and f16 keep 11 bits of each factor. That serves the layers of a network, whose errors
// average out over long sums, and spoils geometry and lookups.
#include "ir/host_values.hpp"
#include "ir/views.hpp"
#include "passes/passes.hpp"

namespace ov::nvidia_gpu {
namespace {

/// The largest size of an element, or nothing unless all are whole. Weights fail at once.
std::optional<double> largest_whole_number(Value constant) {
    double largest = 0;
    for (int64_t k = 0, total = count(constant.dims()).constant_term(); k < total; ++k) {
        const int64_t bits = read_element(constant.as<Constant>()->data, constant.type(), k);
        const double x = constant.type().is_real() ? real_from_bits(bits) : bits;
        if (x != std::trunc(x))
            return std::nullopt;
        largest = std::max(largest, std::abs(x));
    }
    return largest;
}

constexpr double largest_exact = 2048;

/// Whether the operand is made of large whole numbers, or picks from the other as a one-hot does.
bool is_for_lookup(Value operand) {
    ValueSet seen;
    for (Values pending{operand}; !pending.empty();) {
        const Value v = pending.back();
        pending.pop_back();
        if (!seen.insert(v).second || v.as<Literal>())
            continue;
        const bool real = v.type().is_real();
        if (v.type() == element::boolean ||
            (v.is_map(Scalar::Select) && v.input(1).as<Literal>() && v.input(2).as<Literal>()))
            return true;
        if (!real && v.type().size() == 1)
            continue;
        if (v.as<Gather>())
            pending.push_back(v.input(0));
        else if (v.as<View>() || v.as<Store>() || v.as<Piecewise>() || v.is_map(Scalar::Convert) ||
                 (v.as<Map>() && !real && v.input(0).type().is_integral()))
            pending = join(pending, v->inputs);
        else if (!v.as<Constant>() && !real)
            return true;
        else if (const auto largest = v.as<Constant>() ? largest_whole_number(v) : std::nullopt;
                 largest > largest_exact || largest == 1)
            return true;
    }
    return false;
}

} // namespace

bool has_large_whole_numbers(Value constant) {
    return constant.type().is_real() && largest_whole_number(constant) > largest_exact;
}

bool is_lookup(Value product) { return any_of(product->inputs, is_for_lookup); }

Expr terms_of_each_sum(Value product) {
    const Value a = product.input(0), b = product.input(1);
    if (const auto* op = product.as<Convolution>())
        return count(part(b.dims(), 1, b.rank() - 1)) * a.dim(-1) / op->groups;
    const auto* op = product.as<Contraction>();
    Expr terms = op ? 1 : a.dim(-1);
    for (size_t k = 0; op && k < a.rank(); ++k)
        terms = terms * (contains(op->result_modes, op->a_modes[k]) ? 1 : a.dim(k));
    return terms;
}

Expr suits_tf32(Value product) {
    constexpr int64_t longest_strict_sum = 16;
    return is_lookup(product) || is_marked_by_model(product)
               ? 0
               : less(longest_strict_sum, terms_of_each_sum(product));
}

} // namespace ov::nvidia_gpu
