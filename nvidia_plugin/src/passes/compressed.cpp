#include "passes/compressed.hpp"

#include "ir/arithmetic.hpp"
#include "ir/strided.hpp"

namespace ov::nvidia_gpu {
namespace {

/// (table[codes] - zero_points) * scales. All but the table have the shape of the weights.
struct Affine {
    Packing packing;
    Value table;
    Value codes;
    Value zero_points;
    Value scales;
};

constexpr Value Affine::* ingredients[] = {&Affine::codes, &Affine::zero_points, &Affine::scales};

Value everywhere(Value like, double x) {
    return broadcast(literal(like.graph(), element::f32, x), like.dims());
}

bool is_everywhere(Value v, double x) {
    return v.as<Literal>() && v.as<Literal>()->bits == real_bits(x);
}

bool varies_from_one(Value v) {
    return v.as<View>() || v.as<Piecewise>() ? any_of(v->inputs, varies_from_one)
                                             : !is_everywhere(v, 1);
}

bool is_conversion(Value v) {
    return v.is_map(Scalar::Convert) || v.is_map(Scalar::Unpack) || v.is_map(Scalar::RoundToF16) ||
           v.is_map(Scalar::RoundToBf16);
}

std::optional<Affine> parse(Value v);

std::optional<Affine> parse_arithmetic(Value v) {
    const bool subtracts = v.is_map(Scalar::Subtract);
    const bool multiplies = v.is_map(Scalar::Multiply) && v.type().is_real();
    if (!subtracts && !multiplies)
        return std::nullopt;
    // Scales may be codes too, but they repeat.
    const bool swapped = multiplies && without_repeats(v.input(0)).dims() != v.dims();
    auto form = parse(v.input(swapped));
    if (!form)
        return std::nullopt;
    const Value other = convert(v.input(!swapped), element::f32);
    if (multiplies)
        form->scales = is_everywhere(form->scales, 1) ? other : form->scales * other;
    else if (!form->packing.is_real() && is_everywhere(form->scales, 1) &&
             is_everywhere(form->zero_points, 0))
        form->zero_points = other;
    else
        return std::nullopt;
    return form;
}

/// A view or a concatenation of weights is the same of each ingredient.
std::optional<Affine> parse_rearrangement(Value v) {
    std::vector<Affine> parts;
    for (Value input : v->inputs) {
        const auto form = parse(input);
        if (!form || (!parts.empty() &&
                      !(form->packing == parts[0].packing && form->table == parts[0].table)))
            return std::nullopt;
        parts.push_back(*form);
    }
    Affine whole = parts[0];
    for (const auto ingredient : ingredients) {
        const Values inputs = each(parts, [&](const Affine& form) { return form.*ingredient; });
        whole.*ingredient = v.as<View>() ? view(inputs[0], v.dims(), v.as<View>()->at)
                                         : v.graph().add(v->op, inputs, inputs[0].type(), v.dims());
    }
    return whole;
}

std::optional<Affine> parse_look_up(Value v) {
    auto form = v.input(0).rank() == 1 ? parse(v.input(1)) : std::nullopt;
    if (!form || form->table || form->packing.is_signed || form->packing.is_real() ||
        !is_everywhere(form->zero_points, 0))
        return std::nullopt;
    form->table = v.input(0);
    return form;
}

std::optional<Affine> parse(Value v) {
    if (v.as<View>() || v.as<Piecewise>())
        return parse_rearrangement(v);
    if (const auto packing = packing_of(v))
        return Affine{*packing, {}, v, everywhere(v, 0), everywhere(v, 1)};
    if (v.as<Constant>() && v.type().is_real() && v.type().size() == 2)
        return Affine{{16, v.type() == element::f16}, {}, v, everywhere(v, 0), everywhere(v, 1)};
    // In these types a code, or the difference from its zero point, could wrap.
    if (!v.type().is_signed() || v.type() == element::f64)
        return std::nullopt;
    if (v.as<Store>() || is_conversion(v)) {
        const auto form = parse(v.input(0));
        const bool rounds = form && form->packing.is_real() && v.type() != element::f32 &&
                            v.type() != form->codes.type();
        return rounds ? std::nullopt : form;
    }
    return v.as<Gather>() ? parse_look_up(v) : parse_arithmetic(v);
}

bool depends_on(Value v, const Coordinates& at, int index) {

    const auto* pieces = v.as<Piecewise>();
    if (const auto* op = v.as<View>())
        return depends_on(v.input(0), substitute(op->at, at), index);
    if (!pieces && !v.as<Map>())
        return !v.as<Literal>() && uses_index(at, index);
    for (size_t k = 0; k < v->inputs.size(); ++k)
        if (depends_on(v.input(k), pieces ? substitute(pieces->at[k], at) : at, index))
            return true;
    return pieces && uses_index(substitute(pieces->conditions, at), index);
}

bool varies_along(Value v, size_t axis) { return depends_on(v, indices(v.dims()), axis); }

std::optional<std::pair<Affine, Compression>> analyse(Value weights, const Precision& precision) {
    if (!weights->constant || !weights.type().is_real() || weights.rank() < 2 ||
        typical_count(weights.dims()) <= small_constant)
        return std::nullopt;
    const auto form = parse(weights);
    if (form && form->packing.is_real() && precision.stored(weights.type()) != element::f32)
        return std::nullopt;
    // Smaller groups would save nothing.
    constexpr int64_t smallest_group = 4;
    const int64_t row = weights.dim(-1).constant_term();
    for (int64_t group = row; form && group >= smallest_group; --group) {
        if (row % group != 0)
            continue;
        const Dims dims = grouped(weights.dims(), group);
        if (varies_along(reshape(form->scales, dims), 2) ||
            varies_along(reshape(form->zero_points, dims), 2))
            continue;
        // Every group starts a byte, and starts at its lowest bit.
        Packing packing = form->packing;
        while (packing.bits == 1 || (packing.bits < 8 && group % packing.per_byte() != 0))
            packing.bits *= 2;
        return std::pair(*form, Compression{packing, form->table, group});
    }
    return std::nullopt;
}

/// A narrow type that holds every element, or f32.
Type exact_type(Value v) {
    if (const auto* known = v.as<Literal>(); known && v.type().is_real()) {
        const double x = real_from_bits(known->bits);
        return x >= 0 && x <= UINT8_MAX && x == int(x) ? element::u8 : element::f32;
    }
    Type type = v.type().size() < 4 ? v.type() : element::f32;
    if (!v.as<View>() && !v.as<Piecewise>() && !is_conversion(v))
        return type;
    const Type first = exact_type(v.input(0));
    for (Value input : part(v->inputs, 1))
        if (exact_type(input) != first)
            return type;
    return first.size() < type.size() ? first : type;
}

Value stored(Value v, Type type) {
    if (base_of(v).as<Constant>() && v.type() == type && is_dense(v))
        return v;
    return v.graph().add(Store{type}, {v}, type, v.dims());
}

Value one_for_each_group(Value v, int64_t group) {
    v = reshape(v, grouped(v.dims(), group));
    const Dims dims{varies_along(v, 0) ? v.dim(0) : 1, varies_along(v, 1) ? v.dim(1) : 1};
    return stored(view(v, dims, join(indices(dims), {0})), exact_type(v));
}

} // namespace

std::optional<Compression> compression_of(Value weights, const Precision& precision) {
    const auto found = analyse(weights, precision);
    return found ? std::optional(found->second) : std::nullopt;
}

Value as_compressed(Value weights, const Precision& precision) {
    const auto found = analyse(weights, precision);
    if (!found)
        return {};
    const auto& [form, format] = *found;
    Graph& graph = weights.graph();
    const Value bytes = pack_bits(form.codes, format.packing);
    Values inputs{stored(bytes, bytes.type()), one_for_each_group(form.scales, format.group),
                  one_for_each_group(form.zero_points, format.group)};
    if (format.packing.is_real())
        inputs.resize(varies_from_one(form.scales) ? Dequantize::ZeroPoints : Dequantize::Scales);
    if (format.table)
        inputs.push_back(stored(look_up(format.table, iota(graph, {1 << format.packing.bits}, 0)),
                                element::f32));
    return graph.add(Dequantize{format.packing, format.group}, inputs, weights.type(),
                     weights.dims());
}

} // namespace ov::nvidia_gpu
