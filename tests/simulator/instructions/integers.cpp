// Integer arithmetic. Unlike C++, PTX wraps.
#include "instructions/table.h"

#include <algorithm>

namespace ptx {
namespace {

template <class T> using Unsigned = std::conditional_t<sizeof(T) == 8, u64, u32>;

template <class T>
using Doubled = std::conditional_t<
    std::is_signed_v<T>,
    std::conditional_t<sizeof(T) == 2, s32, std::conditional_t<sizeof(T) == 4, s64, __int128>>,
    std::conditional_t<sizeof(T) == 2, u32, std::conditional_t<sizeof(T) == 4, u64, __uint128_t>>>;

template <class T> T low_product(T a, T b) { return T(Unsigned<T>(a) * Unsigned<T>(b)); }
template <class T> T high_product(T a, T b) { return T(Doubled<T>(a) * b >> 8 * sizeof(T)); }
template <class T> T sum(T a, T b) { return T(Unsigned<T>(a) + Unsigned<T>(b)); }
template <class T> T negated(T a) { return T(0 - Unsigned<T>(a)); }

// The manual leaves a division by zero to the machine, so a kernel must not count on it.
template <class Function> Semantics division(Function function) {
    Semantics semantics = lane_by_lane(function);
    semantics.run = [inner = semantics.run](Warp& warp, const Instruction& instruction) {
        using T = decltype(function(0, 0));
        for_each_lane(warp.active, [&](unsigned lane) {
            if (warp.get<T>(instruction.operands[2], lane) == 0)
                throw Fault{CUDA_ERROR_LAUNCH_FAILED, "an integer division by zero", lane};
        });
        inner(warp, instruction);
    };
    return semantics;
}

template <class T> void add_arithmetic(Table& table) {
    const std::string type = suffix<T>();
    table["add" + type] = lanewise([](T a, T b) { return sum(a, b); });
    table["sub" + type] = lanewise([](T a, T b) { return sum(a, negated(b)); });
    table["mul.lo" + type] = lanewise([](T a, T b) { return low_product(a, b); });
    table["mul.hi" + type] = lanewise([](T a, T b) { return high_product(a, b); });
    table["mad.lo" + type] = lanewise([](T a, T b, T c) { return sum(low_product(a, b), c); });
    table["mad.hi" + type] = lanewise([](T a, T b, T c) { return sum(high_product(a, b), c); });
    table["min" + type] = lanewise([](T a, T b) { return std::min(a, b); });
    table["max" + type] = lanewise([](T a, T b) { return std::max(a, b); });
    // The host would trap on the lowest number divided by -1.
    constexpr bool is_signed = std::is_signed_v<T>;
    table["div" + type] =
        division([](T a, T b) { return is_signed && b == T(-1) ? negated(a) : T(a / b); });
    table["rem" + type] =
        division([](T a, T b) { return is_signed && b == T(-1) ? T(0) : T(a % b); });
    if constexpr (sizeof(T) < 8) {
        using Wide = Doubled<T>;
        table["mul.wide" + type] = lanewise([](T a, T b) { return Wide(a) * b; });
        table["mad.wide" + type] =
            lanewise([](T a, T b, Wide c) { return sum<Wide>(Wide(a) * b, c); });
    }
    if constexpr (is_signed) {
        table["neg" + type] = lanewise([](T a) { return negated(a); });
        table["abs" + type] = lanewise([](T a) { return a < 0 ? negated(a) : a; });
    }
}

// add, sub and mad, where a `c` after the name takes the carry in and `.cc` gives it out.
template <class T> void add_extended_precision(Table& table) {
    using U = Unsigned<T>;
    const auto define = [&](const std::string& name, const std::string& half, bool subtracts) {
        const size_t operand_count = half.empty() ? 3 : 4;
        for (const auto& [takes, gives] : {std::pair(true, true), {true, false}, {false, true}}) {
            const auto run = [=, takes = takes, gives = gives,
                              high = half == ".hi"](Warp& warp, const Instruction& instruction) {
                for_each_lane(warp.active, [&](unsigned lane) {
                    const auto source = [&](size_t k) {
                        return warp.get<T>(instruction.operands[k], lane);
                    };
                    const __uint128_t a = U(operand_count == 3 ? source(1)
                                            : high             ? high_product(source(1), source(2))
                                                               : low_product(source(1), source(2)));
                    const __uint128_t b = __uint128_t{U(source(operand_count - 1))} +
                                          (takes ? warp.planes[carry][lane] : 0);
                    const __uint128_t total = subtracts ? a - b : a + b;
                    warp.set(instruction.operands[0], lane, U(total));
                    if (gives)
                        warp.planes[carry][lane] = total >> 8 * sizeof(T) & 1;
                });
            };
            table[name + (takes ? "c" : "") + half + (gives ? ".cc" : "") + suffix<T>()] = {
                run, operand_count};
        }
    };
    define("add", "", false);
    define("sub", "", true);
    define("mad", ".lo", false);
    define("mad", ".hi", false);
}

// Dot products of bytes, or of halves with the low or the high two bytes.
template <class A, class B> void add_dot_products(Table& table) {
    const auto dot = [](int terms, int first_byte) {
        return lanewise([=](u32 a, u32 b, u32 total) {
            const int width = 32 / terms;
            for (int k = 0; k < terms; ++k) {
                const s32 left = A(a << (32 - width * (k + 1))) >> (32 - width);
                const s32 right = B(b << (24 - 8 * (first_byte + k))) >> 24;
                total += left * right;
            }
            return total;
        });
    };
    const std::string types = suffix<A>() + suffix<B>();
    table["dp4a" + types] = dot(4, 0);
    table["dp2a.lo" + types] = dot(2, 0);
    table["dp2a.hi" + types] = dot(2, 2);
}

} // namespace

void add_integer_arithmetic(Table& table) {
    for_types<s16, u16, s32, u32, s64, u64>([&](auto t) { add_arithmetic<decltype(t)>(table); });
    for_types<s32, u32, s64, u64>([&](auto t) { add_extended_precision<decltype(t)>(table); });
    for_types<s32, u32>([&](auto a) {
        for_types<s32, u32>([&](auto b) { add_dot_products<decltype(a), decltype(b)>(table); });
    });
}

} // namespace ptx
