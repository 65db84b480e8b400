#include "ir/host_values.hpp"

#include <cmath>

#include "ir/views.hpp"

namespace ov::nvidia_gpu {
namespace {

constexpr int64_t most_elements = 4096;
// Past this the chain is tensor data, and following it further would only use up the stack.
constexpr int deepest_chain = 256;

using Args = std::vector<Expr>;

const HostFunction to_real{"to_real", [](int64_t x, int64_t) { return real_bits(x); }};
const HostFunction to_single{
    "to_single", [](int64_t x, int64_t) { return real_bits(float(real_from_bits(x))); }};

/// Extents are taken to fit 32 bits where the model says so. Constants wrap as on the device.
std::optional<Expr> in_type(const Expr& x, Type type) {
    if (type.is_real())
        return type == element::f64 ? x : call(to_single, x);
    if (type == element::boolean)
        return x.bounds().low >= 0 && x.bounds().high <= 1 ? x : 1 - equal(x, 0);
    if (const auto known = x.constant())
        return read_element(&*known, type, 0);
    return type.size() >= 4 ? std::optional(x) : std::nullopt;
}

std::optional<Expr> apply(Scalar op, Args args, Type from, Type to) {
    if (op == Scalar::Select)
        return choose(args[0], args[1], args[2]);
    if (!from.is_real() && to.is_real()) {
        args[0] = call(to_real, args[0]);
        from = to;
    }
    const ScalarInfo& rules = info(op);
    if (!from.is_real())
        return rules.on_integers ? in_type(rules.on_integers(args[0], args.back()), to)
                                 : std::nullopt;
    if (!rules.on_reals.apply || (op == Scalar::Convert && !to.is_real()))
        return std::nullopt;
    const Expr result = call(rules.on_reals, args[0], args.back());
    return in_type(op == Scalar::ToInteger && to == element::i32
                       ? clamp(result, INT32_MIN, INT32_MAX)
                       : result,
                   to);
}

} // namespace

int64_t read_element(const void* data, Type type, size_t position) {
    // Little-endian, so the bytes of any type start a wider integer.
    int64_t bits = 0;
    std::memcpy(&bits, static_cast<const char*>(data) + position * type.size(), type.size());
    if (type == element::f16 || type == element::bf16)
        return real_bits(type == element::f16 ? float(ov::float16::from_bits(bits))
                                              : float(ov::bfloat16::from_bits(bits)));
    if (type == element::f32)
        return real_bits(bit_cast<float>(int32_t(bits)));
    if (type == element::boolean)
        return bits != 0;
    const int spare = type.is_signed() ? 64 - type.bitwidth() : 0;
    return int64_t(uint64_t(bits) << spare) >> spare;
}

void write_real(void* data, Type type, size_t position, double x) {
    const auto write = [&](auto largest) {
        const decltype(largest) value(std::isfinite(x) ? std::clamp<double>(x, -largest, largest)
                                                       : x);
        std::memcpy(static_cast<char*>(data) + position * sizeof value, &value, sizeof value);
    };
    if (type == element::f16)
        write(std::numeric_limits<ov::float16>::max());
    else if (type == element::bf16)
        write(std::numeric_limits<ov::bfloat16>::max());
    else if (type == element::f32)
        write(std::numeric_limits<float>::max());
    else
        write(std::numeric_limits<double>::max());
}

Expr input_element(Value input, size_t position) {
    const auto [segment, slot] = *input.as<Input>();
    Graph& graph = input.graph();
    const Expr symbol = Expr::value_symbol(graph.symbol_count++);
    graph.segments[segment].elements.push_back({slot, position, symbol});
    return symbol;
}

std::optional<Expr> HostValues::element(Value v, const Coordinates& at) {
    const auto key = std::pair(v->id, at);
    if (const auto found = known_.find(key); found != known_.end())
        return found->second;
    if (depth_ == deepest_chain)
        return std::nullopt;
    ++depth_;
    const auto result = compute(v, at);
    --depth_;
    return known_[key] = result;
}

std::optional<std::vector<Expr>> HostValues::elements(Value v) {
    const auto total = count(v.dims()).constant();
    if (!total || *total > most_elements)
        return std::nullopt;
    std::vector<Expr> list;
    for (int64_t k = 0; k < *total; ++k) {
        const auto value = element(v, unflatten(k, v.dims()));
        if (!value)
            return std::nullopt;
        list.push_back(*value);
    }
    return list;
}

std::optional<double> HostValues::uniform(Value v) {
    v = base_of(v);
    if (!v.as<Literal>() && count(v.dims()) != 1)
        return std::nullopt;
    const auto value = element(v, Coordinates(v.rank()));
    if (!value || !value->is_constant())
        return std::nullopt;
    return v.type().is_real() ? real_from_bits(value->constant_term()) : value->constant_term();
}

std::optional<Expr> HostValues::compute(Value v, const Coordinates& at) {
    if (const auto* op = v.as<Literal>())
        return op->bits;
    if (const auto* op = v.as<Formula>())
        return substitute(op->value, at);
    if (const auto* op = v.as<Constant>(); op || v.as<Input>()) {
        const Expr position = flatten(at, v.dims());
        if (!position.is_constant() || within(position, count(v.dims())) != 1)
            return std::nullopt;
        if (op)
            return read_element(op->data, v.type(), position.constant_term());
        // Each value of a symbol is bound anew, so only what may well be a shape becomes one.
        constexpr int64_t longest_shape = 16;
        if (!reads_inputs_ || !provably_at_least(longest_shape, count(v.dims())))
            return std::nullopt;
        return input_element(v, position.constant_term());
    }
    if (const auto* op = v.as<View>())
        return element(v.input(0), substitute(op->at, at));
    if (const auto* op = v.as<Piecewise>()) {
        size_t k = 0;
        while (k < op->conditions.size() && substitute(op->conditions[k], at) == 0)
            ++k;
        if (k < op->conditions.size() && substitute(op->conditions[k], at) != 1)
            return std::nullopt;
        return element(v.input(k), substitute(op->at[k], at));
    }
    if (const auto* op = v.as<Reduce>())
        return reduction(v, *op, at);
    const auto* gathered = v.as<Gather>();
    if (!gathered && !v.as<Map>())
        return std::nullopt;

    Args args;
    for (Value operand : part(v->inputs, gathered ? 1 : 0)) {
        const auto value = element(operand, at);
        if (!value)
            return std::nullopt;
        args.push_back(*value);
    }
    if (!gathered)
        return apply(v.as<Map>()->op, args, v.input(0).type(), v.type());
    Coordinates source = substitute(gathered->at, at);
    for (size_t k = 0; k < args.size(); ++k) {
        const Expr& extent = v.input(0).dim(gathered->axes[k]);
        source[gathered->axes[k]] = args[k] + less(args[k], 0) * extent;
        if (within(source[gathered->axes[k]], extent) != 1)
            return std::nullopt;
    }
    return element(v.input(0), source);
}

std::optional<Expr> HostValues::reduction(Value v, const Reduce& op, Coordinates at) {
    const Dims reduced = pick(v.input(0).dims(), op.axes);
    const auto total = count(reduced).constant();
    if (!total || *total > most_elements)
        return std::nullopt;
    if (*total == 0 && !v.type().is_real() && op.sums_or_multiplies())
        return int64_t(op.kind.identity);
    std::optional<Expr> result;
    for (int64_t k = 0; k < *total; ++k) {
        const Coordinates inner = unflatten(k, reduced);
        for (size_t j = 0; j < inner.size(); ++j)
            at[op.axes[j]] = inner[j];
        const auto next = element(v.input(0), at);
        result = next && result ? apply(op.kind.op, {*result, *next}, v.type(), v.type()) : next;
        if (!result)
            break;
    }
    return result;
}

} // namespace ov::nvidia_gpu
