#include "lowering/builders/small_floats.hpp"

#include "ir/arithmetic.hpp"
#include "ir/bits.hpp"

namespace ov::nvidia_gpu {
namespace {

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

} // namespace

bool is_small_float(Type type) { return numbers_by_code().count(type); }

Value from_code(Value codes, Type type) { return look_up(table(codes.graph(), type), codes); }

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

} // namespace ov::nvidia_gpu
