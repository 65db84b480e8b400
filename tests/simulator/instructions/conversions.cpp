// cvt.
#include "instructions/float_mode.h"
#include "instructions/table.h"

#include <cmath>
#include <limits>

namespace ptx {
namespace {

template <class Visit> void for_integer_types(const Visit& visit) {
    for_types<s8, u8, s16, u16, s32, u32, s64, u64>(visit);
}

template <class To, class From> std::string types() { return suffix<To>() + suffix<From>(); }

// Saturates. NaN gives 0, or where either type has 64 bits, the top bit alone.
template <class To, class From> To to_integer(From x) {
    using Limits = std::numeric_limits<To>;
    const From whole = std::nearbyint(x);
    if (whole != whole)
        return sizeof(To) == 8 || sizeof(From) == 8 ? To(u64{1} << (8 * sizeof(To) - 1)) : To(0);
    if (whole >= static_cast<From>(Limits::max()))
        return Limits::max();
    return whole <= static_cast<From>(Limits::min()) ? Limits::min() : static_cast<To>(whole);
}

// Rounding to a whole number is spelled .rni, .rzi, ...
template <class To, class From> void define_to_whole(Table& table, const Semantics& semantics) {
    for (const auto& [modifier, mode] : roundings) {
        const std::string name = "cvt" + std::string(modifier) + "i";
        table[name + types<To, From>()] = in_mode(mode, semantics);
        if (std::is_same_v<From, f32>)
            table[name + ".ftz" + types<To, From>()] = in_mode(mode | FloatMode::flush, semantics);
    }
}

template <class To, class From> void define_rounded(Table& table) {
    const Semantics semantics = lanewise([](From x) { return canonical(static_cast<To>(x)); });
    for (const auto& [modifier, mode] : roundings)
        table["cvt" + (modifier + types<To, From>())] = in_mode(mode, semantics);
}

template <class Real> void add_real(Table& table) {
    for_integer_types([&](auto integer) {
        using Integer = decltype(integer);
        define_rounded<Real, Integer>(table);
        define_to_whole<Integer, Real>(table,
                                       lane_by_lane([](Real x) { return to_integer<Integer>(x); }));
    });
    define_to_whole<Real, Real>(table,
                                lanewise([](Real x) { return canonical(std::nearbyint(x)); }));
    table["cvt.sat" + types<Real, Real>()] =
        lanewise([](Real x) { return x > 0 ? (x < 1 ? x : Real(1)) : Real(0); });
}

template <u16 (*narrow)(f32), f32 (*widen)(u16)>
void add_half(Table& table, const std::string& type) {
    table["cvt.f32" + type] = lanewise([](u16 x) { return canonical(widen(x)); });
    table["cvt.rn" + type + ".f32"] = lanewise([](f32 x) { return narrow(x); });
    table["cvt.rn" + type + "x2.f32"] =
        lanewise([](f32 high, f32 low) { return u32{narrow(high)} << 16 | narrow(low); });
}

} // namespace

void add_conversions(Table& table) {
    for_integer_types([&](auto to) {
        for_integer_types([&](auto from) {
            using To = decltype(to);
            using From = decltype(from);
            table["cvt" + types<To, From>()] = lanewise([](From x) { return static_cast<To>(x); });
        });
    });
    add_real<f32>(table);
    add_real<f64>(table);
    define_rounded<f32, f64>(table);
    table["cvt.f64.f32"] = lanewise([](f32 x) { return f64{x}; });
    add_half<sim::f32_to_f16, sim::f16_to_f32>(table, ".f16");
    add_half<sim::f32_to_bf16, sim::bf16_to_f32>(table, ".bf16");
    table["cvt.rna.tf32.f32"] = lanewise([](f32 x) { return sim::f32_to_tf32(x); });
}

} // namespace ptx
