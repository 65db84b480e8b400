// setp and testp.
#include "instructions/float_mode.h"
#include "instructions/table.h"

#include <cmath>

namespace ptx {
namespace {

// A comparison is the set of outcomes for which it holds.
enum Outcome : u32 { less = 1, equal = 2, greater = 4, unordered = 8 };

constexpr std::pair<const char*, u32> relations[] = {{"eq", equal},   {"ne", less | greater},
                                                     {"lt", less},    {"le", less | equal},
                                                     {"gt", greater}, {"ge", greater | equal}};
constexpr std::pair<const char*, u32> unsigned_relations[] = {
    {"lo", less}, {"ls", less | equal}, {"hi", greater}, {"hs", greater | equal}};

template <class T> void define(Table& table, const std::string& relation, u32 outcomes) {
    const Semantics semantics = lanewise([outcomes](T a, T b) {
        const u32 ordered = u32{a < b} * less | u32{a == b} * equal | u32{a > b} * greater;
        return (ordered ? ordered : unordered) & outcomes;
    });
    table["setp." + relation + suffix<T>()] = semantics;
    if (std::is_unsigned_v<T> && (relation == "eq" || relation == "ne"))
        table["setp." + relation + bits_suffix<T>()] = semantics;
    if (std::is_same_v<T, f32>)
        table["setp." + relation + ".ftz.f32"] = in_mode(FloatMode::flush, semantics);
}

template <class T> void add_relations(Table& table) {
    for (const auto& [name, outcomes] : relations)
        define<T>(table, name, outcomes);
    if constexpr (std::is_unsigned_v<T>)
        for (const auto& [name, outcomes] : unsigned_relations)
            define<T>(table, name, outcomes);
    if constexpr (std::is_floating_point_v<T>) {
        for (const auto& [name, outcomes] : relations)
            define<T>(table, name + std::string("u"), outcomes | unordered);
        define<T>(table, "num", less | equal | greater);
        define<T>(table, "nan", unordered);
        table["testp.finite" + suffix<T>()] = lanewise([](T a) { return u32{std::isfinite(a)}; });
        table["testp.infinite" + suffix<T>()] = lanewise([](T a) { return u32{std::isinf(a)}; });
        table["testp.number" + suffix<T>()] = lanewise([](T a) { return u32{a == a}; });
        table["testp.notanumber" + suffix<T>()] = lanewise([](T a) { return u32{a != a}; });
    }
}

} // namespace

void add_comparisons(Table& table) {
    for_types<s16, u16, s32, u32, s64, u64, f32, f64>(
        [&](auto t) { add_relations<decltype(t)>(table); });
}

} // namespace ptx
