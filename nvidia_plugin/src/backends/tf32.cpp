// TF32 keeps 11 bits of each factor. That serves the layers of a network, whose errors average out
// over long sums, and spoils geometry and lookups.
#include "backends/library.hpp"
#include "ir/host_values.hpp"
#include "ir/views.hpp"

namespace ov::nvidia_gpu {
namespace {

/// Whether all elements are whole, and some have more bits than TF32. Weights fail at once.
bool is_table_of_ids(Value constant) {
    bool large = false;
    for (int64_t k = 0, total = count(constant.dims()).constant_term(); k < total; ++k) {
        const int64_t bits = read_element(constant.as<Constant>()->data, constant.type(), k);
        const double x = constant.type().is_real() ? real_from_bits(bits) : bits;
        if (x != std::trunc(x))
            return false;
        large |= std::abs(x) > 2048;
    }
    return large;
}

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
        else if (v.as<Constant>() ? is_table_of_ids(v) : !real)
            return true;
    }
    return false;
}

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

} // namespace

Expr suits_tf32(Value product) {
    constexpr int64_t longest_strict_sum = 16;
    if (is_for_lookup(product.input(0)) || is_for_lookup(product.input(1)))
        return 0;
    return less(longest_strict_sum, terms_of_each_sum(product));
}

} // namespace ov::nvidia_gpu
