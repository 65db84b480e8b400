// A warp's registers. An instruction works on all 32 lanes at once, which the host vectorizes.
#pragma once

#include "numerics/number_formats.h"

#include <array>
#include <cstdint>
#include <cuda.h>
#include <string>
#include <type_traits>
#include <vector>

namespace ptx {

using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;
using s8 = int8_t;
using s16 = int16_t;
using s32 = int32_t;
using s64 = int64_t;
using f32 = float;
using f64 = double;
using sim::bits_as;

constexpr unsigned warp_size = 32;
using LaneMask = u32;
constexpr LaneMask all_lanes = ~0u;

// 32 bits of a register in every lane. A predicate is 0 or not.
struct alignas(32) Plane : std::array<u32, warp_size> {};

// A register, or a constant, which has planes as if it were one.
struct Operand {
    u32 plane = 0;
    // Whether the next plane holds its upper half.
    bool is_wide = false;
    bool is_constant = false;
};

// What a thread did wrong. The launch adds where.
struct Fault {
    CUresult status;
    std::string reason;
    unsigned lane;
};

template <class T> T read_lane(const Plane* planes, unsigned lane) {
    const u32 low = planes[0][lane];
    if constexpr (sizeof(T) == 8)
        return bits_as<T>(u64{planes[1][lane]} << 32 | low);
    else if constexpr (std::is_same_v<T, f32>)
        return bits_as<f32>(low);
    else
        return static_cast<T>(low);
}

// A signed number is extended to the width of whatever register takes it.
template <class T> u64 register_bits(T value) {
    if constexpr (std::is_floating_point_v<T>)
        return bits_as<std::conditional_t<sizeof(T) == 4, u32, u64>>(value);
    else
        return static_cast<u64>(value);
}

template <class Visit> void for_each_lane(LaneMask lanes, const Visit& visit) {
    for (; lanes; lanes &= lanes - 1)
        visit(static_cast<unsigned>(__builtin_ctz(lanes)));
}

class Memory;

struct PendingCopy {
    u64 target;
    unsigned bytes, lane;
    // How many groups its lane had committed before it.
    u32 group;
    char data[16];
};

struct Warp {
    Plane* planes = nullptr;
    // The lanes that the block has, and those that run the present instruction.
    LaneMask present = 0, active = 0;
    unsigned first_thread = 0;
    // When its lanes last synchronized, on the clock of `Races`.
    u64 time = 0;
    // The lanes' local memory, one after the other.
    char* local = nullptr;
    Memory* memory = nullptr;
    // That of its block in the cluster.
    unsigned rank = 0;
    // The lanes that have passed griddepcontrol.wait.
    LaneMask waited = 0;
    std::vector<PendingCopy> copies;
    Plane committed{};

    u64 address(Operand base, unsigned lane, s64 offset = 0) const {
        return base.is_wide ? get<u64>(base, lane) + offset : u32(get<u32>(base, lane) + offset);
    }

    template <class T> T get(Operand operand, unsigned lane) const {
        return read_lane<T>(planes + operand.plane, lane);
    }

    template <class T> void set(Operand operand, unsigned lane, T value) {
        planes[operand.plane][lane] = static_cast<u32>(register_bits(value));
        if (operand.is_wide)
            planes[operand.plane + 1][lane] = register_bits(value) >> 32;
    }

    // Gives the active lanes `value_of(lane)`. That is called for the others too.
    template <class ValueOf> void assign(Operand operand, const ValueOf& value_of) {
        using T = decltype(value_of(0));
        Plane low, high;
        for (unsigned lane = 0; lane < warp_size; ++lane) {
            const u64 bits = register_bits(value_of(lane));
            low[lane] = static_cast<u32>(bits);
            if constexpr (sizeof(T) == 8)
                high[lane] = bits >> 32;
        }
        write_active(operand.plane, low);
        if constexpr (sizeof(T) == 8)
            write_active(operand.plane + 1, high);
        else if (operand.is_wide)
            extend(operand, std::is_signed_v<T> && std::is_integral_v<T>);
    }

    LaneMask lanes_where(Operand predicate) const;

private:
    void write_active(u32 plane, const Plane& values);
    void extend(Operand operand, bool with_sign);
};

} // namespace ptx
