// What each instruction does, by its full spelling. Each file here follows a section of NVIDIA's
// PTX ISA manual.
#pragma once

#include "ptx/kernel.h"

#include <unordered_map>
#include <utility>

namespace ptx {

// Throws a `Refusal` that names an instruction which the table lacks.
const Semantics& semantics_of(const std::string& spelling);

using Table = std::unordered_map<std::string, Semantics>;

void add_integer_arithmetic(Table& table);
void add_bit_operations(Table& table);
void add_real_arithmetic(Table& table);
void add_comparisons(Table& table);
void add_conversions(Table& table);
void add_memory_accesses(Table& table);
void add_asynchronous_copies(Table& table);
void add_synchronization(Table& table);
void add_matrix_products(Table& table);
void add_printf(Table& table);
void add_conditions(Table& table);

// ".s32", ".f64", ...
template <class T> std::string suffix() {
    const char* kind = std::is_floating_point_v<T> ? ".f" : std::is_signed_v<T> ? ".s" : ".u";
    return kind + std::to_string(8 * sizeof(T));
}

template <class T> std::string bits_suffix() { return ".b" + std::to_string(8 * sizeof(T)); }

// Calls `visit` with a value of each type.
template <class... Types, class Visit> void for_types(const Visit& visit) { (visit(Types{}), ...); }

template <bool only_active, class Function, class Result, class... Sources, size_t... k>
Semantics lanewise(Function function, Result (Function::*)(Sources...) const,
                   std::index_sequence<k...>) {
    const auto run = [function](Warp& warp, const Instruction& instruction) {
        const Plane* const sources[] = {warp.planes + instruction.operands[k + 1].plane...};
        const auto value_of = [&](unsigned lane) {
            return function(read_lane<Sources>(sources[k], lane)...);
        };
        const Operand target = instruction.operands[0];
        if constexpr (only_active)
            for_each_lane(warp.active,
                          [&](unsigned lane) { warp.set(target, lane, value_of(lane)); });
        else
            warp.assign(target, value_of);
    };
    return {run, 1 + sizeof...(Sources)};
}

template <class Function, class Result, class... Sources>
constexpr auto positions_of(Result (Function::*)(Sources...) const) {
    return std::index_sequence_for<Sources...>{};
}

// The instruction whose first operand is `function` of the others, which have its parameters'
// types. It is computed in inactive lanes too, so it must accept any value.
template <class Function> Semantics lanewise(Function function) {
    return lanewise<false>(function, &Function::operator(), positions_of(&Function::operator()));
}

// The same, for a function that is slow or may fail.
template <class Function> Semantics lane_by_lane(Function function) {
    return lanewise<true>(function, &Function::operator(), positions_of(&Function::operator()));
}

// The instruction under one of `FloatMode`'s modes.
Semantics in_mode(unsigned mode, const Semantics& semantics);

// ".rn", ".rz", ".rm" and ".rp", with their modes.
extern const std::pair<const char*, unsigned> roundings[4];

// A GPU's f32 instructions give one NaN, whatever they were given.
inline f32 canonical(f32 x) { return x != x ? bits_as<f32>(0x7fffffffu) : x; }
inline f64 canonical(f64 x) { return x; }

} // namespace ptx
