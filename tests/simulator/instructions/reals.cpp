// Floating-point arithmetic.
#include "instructions/float_mode.h"
#include "instructions/table.h"

#include <cmath>

namespace ptx {
namespace {

// Defines `name`, and for f32 its form that flushes subnormals.
template <class T>
void define(Table& table, const std::string& name, const Semantics& semantics,
            unsigned mode = FloatMode::nearest) {
    table[name + suffix<T>()] = in_mode(mode, semantics);
    if constexpr (std::is_same_v<T, f32>)
        table[name + ".ftz.f32"] = in_mode(mode | FloatMode::flush, semantics);
}

template <class T>
void define_rounded(Table& table, const std::string& name, const Semantics& semantics) {
    for (const auto& [modifier, mode] : roundings)
        define<T>(table, name + modifier, semantics, mode);
}

// A number wins over NaN, and -0 is less than +0.
template <class T> T extreme(T a, T b, bool is_maximum) {
    const bool a_is_less = a == b ? std::signbit(a) : a < b;
    return canonical(a != a ? b : b != b ? a : a_is_less == is_maximum ? b : a);
}

template <class T> void add_exact(Table& table) {
    const std::pair<const char*, Semantics> rounded_by_default[] = {
        {"add", lanewise([](T a, T b) { return canonical(a + b); })},
        {"sub", lanewise([](T a, T b) { return canonical(a - b); })},
        {"mul", lanewise([](T a, T b) { return canonical(a * b); })}};
    for (const auto& [name, semantics] : rounded_by_default) {
        define<T>(table, name, semantics);
        define_rounded<T>(table, name, semantics);
    }
    define_rounded<T>(table, "fma",
                      lanewise([](T a, T b, T c) { return canonical(std::fma(a, b, c)); }));
    define_rounded<T>(table, "div", lanewise([](T a, T b) { return canonical(a / b); }));
    define_rounded<T>(table, "rcp", lanewise([](T a) { return canonical(1 / a); }));
    define_rounded<T>(table, "sqrt", lanewise([](T a) { return canonical(std::sqrt(a)); }));

    const std::string type = suffix<T>();
    table["neg" + type] = lanewise([](T a) { return -a; });
    table["abs" + type] = lanewise([](T a) { return std::fabs(a); });
    table["copysign" + type] = lanewise([](T sign, T a) { return std::copysign(a, sign); });
    table["min" + type] = lanewise([](T a, T b) { return extreme(a, b, false); });
    table["max" + type] = lanewise([](T a, T b) { return extreme(a, b, true); });
}

// The manual promises an ulp or two. To keep tests from counting on more, a result that f32 cannot
// hold exactly is moved by an ulp up, down or not at all.
f32 approximate(f64 exact) {
    const f32 rounded = static_cast<f32>(exact), size = std::fabs(rounded);
    if (rounded == exact || !(size > 0x1p-125f && size < 0x1p127f))
        return canonical(rounded);
    const u32 bits = bits_as<u32>(rounded), scrambled = bits * 2654435761u >> 20;
    return bits_as<f32>(bits + scrambled % 3 - 1);
}

void add_approximate(Table& table) {
    const std::pair<const char*, f64 (*)(f64)> functions[] = {{"ex2", [](f64 x) { return std::exp2(x); }},
                                                              {"lg2", [](f64 x) { return std::log2(x); }},
                                                              {"sin", [](f64 x) { return std::sin(x); }},
                                                              {"cos", [](f64 x) { return std::cos(x); }},
                                                              {"tanh", [](f64 x) { return std::tanh(x); }},
                                                              {"sqrt", [](f64 x) { return std::sqrt(x); }},
                                                              {"rsqrt", [](f64 x) { return 1 / std::sqrt(x); }},
                                                              {"rcp", [](f64 x) { return 1 / x; }}};
    for (const auto& [name, function] : functions)
        define<f32>(
            table, name + std::string(".approx"),
            lane_by_lane([function = function](f32 a) { return approximate(function(a)); }));
    define<f32>(table, "div.full",
                lane_by_lane([](f32 a, f32 b) { return approximate(f64{a} / b); }));
    // This one multiplies by a reciprocal, which for a huge divisor is 0.
    define<f32>(table, "div.approx", lane_by_lane([](f32 a, f32 b) {
                    return approximate(std::fabs(b) > 0x1p126f ? a * std::copysign(0., b)
                                                               : f64{a} / b);
                }));

    // These two read and write only the upper half of an f64.
    const auto coarse = [](f64 x) { return bits_as<f64>(bits_as<u64>(x) >> 32 << 32); };
    table["rcp.approx.ftz.f64"] =
        in_mode(FloatMode::flush, lanewise([=](f64 a) { return coarse(1 / coarse(a)); }));
    table["rsqrt.approx.ftz.f64"] = in_mode(
        FloatMode::flush, lanewise([=](f64 a) { return coarse(1 / std::sqrt(coarse(a))); }));
    table["rsqrt.approx.f64"] = lanewise([](f64 a) { return 1 / std::sqrt(a); });
}

} // namespace

void add_real_arithmetic(Table& table) {
    add_exact<f32>(table);
    add_exact<f64>(table);
    add_approximate(table);

    const auto flushed = [](f32 a) { return std::fabs(a) < 0x1p-126f ? std::copysign(0.f, a) : a; };
    table["neg.ftz.f32"] = lanewise([=](f32 a) { return -flushed(a); });
    table["abs.ftz.f32"] = lanewise([=](f32 a) { return std::fabs(flushed(a)); });
    for (const bool is_maximum : {false, true})
        table[is_maximum ? "max.NaN.f32" : "min.NaN.f32"] = lanewise([=](f32 a, f32 b) {
            return std::isunordered(a, b) ? canonical(a + b) : extreme(a, b, is_maximum);
        });
}

} // namespace ptx
