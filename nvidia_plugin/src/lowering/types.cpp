#include "lowering/types.hpp"

#include "ir/bits.hpp"
#include "lowering/op.hpp"

namespace ov::nvidia_gpu {
namespace {

/// For the floats of at most 8 bits. The code of an element is its bits, as a u8.
template <class Float> std::vector<float> every_number(int bits) {
    std::vector<float> numbers;
    for (int code = 0; code < 1 << bits; ++code)
        numbers.push_back(Float::from_bits(code));
    return numbers;
}

const std::map<Type, std::vector<float>>& numbers_by_code() {
    static const std::map<Type, std::vector<float>> tables{
        {element::f4e2m1, every_number<ov::float4_e2m1>(4)},
        {element::f8e4m3, every_number<ov::float8_e4m3>(8)},
        {element::f8e5m2, every_number<ov::float8_e5m2>(8)},
        {element::f8e8m0, every_number<ov::float8_e8m0>(8)},
        // The quantiles of a normal distribution, as QLoRA defines them.
        {element::nf4,
         {-1, -0.6961928f, -0.52507305f, -0.3949175f, -0.28444138f, -0.18477343f, -0.091050036f, 0,
          0.0795803f, 0.1609302f, 0.2461123f, 0.33791524f, 0.44070983f, 0.562617f, 0.72295684f,
          1}}};
    return tables;
}

Value table(Graph& graph, Type type) {
    const std::vector<float>& numbers = numbers_by_code().at(type);
    return graph.add(Constant{numbers.data()}, {}, element::f32, {int64_t(numbers.size())});
}

struct Layout {
    int mantissa_bits;
    int lowest_exponent;
    int code_of_overflow;
    int code_of_nan;
};

/// Counts the steps of the number's binade, to the nearest even, and those of the binades below.
Value sign_and_magnitude(Value x, Type type, const Layout& layout) {
    const Value exponent = map(
        text("maximum(i32(__float_as_uint($0) >> 23 & 255) - 127, ", layout.lowest_exponent, ")"),
        {x}, element::i32);
    const std::string steps =
        text("rint(ldexp(fabs($0), ", layout.mantissa_bits, " - $1)) + f32(($1 + ",
             -layout.lowest_exponent, ") << ", layout.mantissa_bits, ")");
    return map(text("($0 != $0 ? ", layout.code_of_nan, " : i32(fmin(", steps, ", f32(",
                    layout.code_of_overflow, ")))) | __float_as_uint($0) >> 31 << ",
                    type.bitwidth() - 1),
               {x, exponent}, element::u8);
}

/// Ties go to the even exponent. The smallest power, a subnormal, also takes negative numbers.
Value power_of_two(Value x) {
    const Value bits = map("__float_as_uint($0)", {x}, element::u32);
    return map("$0 >> 31 || $0 <= 0x600000 ? 0 : $0 > 0x7f800000 ? 255 : "
               "minimum(($0 + 0x3fffff + ($0 >> 23 & 1)) >> 23, 254u)",
               {bits}, element::u8);
}

Value nearest_quantile(Value x) {
    const Value quantiles = table(x.graph(), element::nf4);
    const Value passed =
        map("$0 > ($1 + $2) / 2",
            {unsqueeze(x, {x.rank()}), slice(quantiles, 0, 0, 15), slice(quantiles, 0, 1, 15)},
            element::u8);
    return squeeze(sum(passed, {x.rank()}), {x.rank()});
}

bool is_small_float(Type type) { return numbers_by_code().count(type); }

/// As f32.
Value from_code(Value codes, Type type) { return look_up(table(codes.graph(), type), codes); }

/// Rounds as OpenVINO's own conversions do.
Value to_code(Value x, Type type) {
    x = convert(x, element::f32);
    if (type == element::nf4)
        return nearest_quantile(x);
    if (type == element::f8e8m0)
        return power_of_two(x);
    if (type == element::f4e2m1)
        return sign_and_magnitude(x, type, {1, 0, 7, 7});
    // OpenVINO goes through f16, and so rounds twice.
    return sign_and_magnitude(convert(x, element::f16), type,
                              type == element::f8e4m3 ? Layout{3, -6, 127, 127}
                                                      : Layout{2, -14, 124, 126});
}

bool is_packed(Type type) { return type.bitwidth() < 8; }

Packing packing(Type type) { return {int(type.bitwidth()), type == element::i4}; }

} // namespace

Type value_type(Type type) {
    if (is_small_float(type))
        return element::f32;
    if (contains(std::vector<Type>{element::u1, element::u2, element::u4, element::i4}, type))
        return packing(type).element_type();
    if (is_packed(type) || type == element::string)
        throw Unsupported("it has the type " + type.get_type_name());
    return type;
}

std::pair<Type, Dims> memory_form(Type type, const Dims& dims) {
    return {value_type(type) == type ? type : element::u8,
            is_packed(type) ? Dims{packing(type).bytes(dims)} : dims};
}

Value decode(Value stored, Type type, const Dims& dims) {
    const Value v = is_packed(type) ? unpack_bits(stored, dims, packing(type)) : stored;
    return is_small_float(type) ? from_code(v, type) : v;
}

Value encode(Value v, Type type) {
    if (is_small_float(type))
        v = to_code(v, type);
    return is_packed(type) ? pack_bits(v, packing(type)) : v;
}

Value convert_to(Value v, Type type) {
    if (is_small_float(type))
        return from_code(to_code(v, type), type);
    return is_packed(type) ? wrap_bits(convert(v, element::i32), packing(type)) : convert(v, type);
}

} // namespace ov::nvidia_gpu
