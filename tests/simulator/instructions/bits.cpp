// Logic, shifts, bit fields, and moves, which care for no type.
#include "instructions/table.h"

#include <algorithm>

namespace ptx {
namespace {

template <class T> constexpr u32 width = 8 * sizeof(T);

template <class T> void add_moves_and_logic(Table& table) {
    using Signed = std::make_signed_t<T>;
    const std::string bits = bits_suffix<T>();
    const Semantics move = lanewise([](T a) { return a; });
    const Semantics select = lanewise([](T a, T b, bool first) { return first ? a : b; });
    for (const char* kind : {".b", ".u", ".s", ".f"}) {
        table["mov" + (kind + std::to_string(width<T>))] = move;
        table["selp" + (kind + std::to_string(width<T>))] = select;
    }
    table["and" + bits] = lanewise([](T a, T b) { return T(a & b); });
    table["or" + bits] = lanewise([](T a, T b) { return T(a | b); });
    table["xor" + bits] = lanewise([](T a, T b) { return T(a ^ b); });
    table["not" + bits] = lanewise([](T a) { return T(~a); });
    table["shl" + bits] = lanewise([](T a, u32 by) { return by < width<T> ? T(a << by) : T(0); });
    table["shr" + bits] = table["shr" + suffix<T>()] =
        lanewise([](T a, u32 by) { return by < width<T> ? T(a >> by) : T(0); });
    table["shr" + suffix<Signed>()] =
        lanewise([](Signed a, u32 by) { return Signed(a >> std::min(by, width<T> - 1)); });
}

// Past the field, a signed one repeats its last bit that the source has.
template <class T> T extract_field(T source, u32 start, u32 length) {
    start &= 0xff, length &= 0xff;
    if (length == 0)
        return 0;
    const u32 end = std::min(start + length, width<T>);
    if (start >= width<T>)
        return std::is_signed_v<T> ? source >> (width<T> - 1) : 0;
    return T(std::make_unsigned_t<T>(source) << (width<T> - end)) >> (width<T> - end + start);
}

template <class T> T insert_field(T field, T target, u32 start, u32 length) {
    start &= 0xff, length &= 0xff;
    if (start >= width<T>)
        return target;
    const T mask = (length >= width<T> ? ~T(0) : (T(1) << length) - 1) << start;
    return (target & ~mask) | (field << start & mask);
}

template <class T> u32 leading_zeros(T a) {
    return a ? __builtin_clzll(a) - (64 - width<T>) : width<T>;
}

template <class T> void add_fields(Table& table) {
    using Signed = std::make_signed_t<T>;
    const std::string bits = bits_suffix<T>();
    table["popc" + bits] = lane_by_lane([](T a) { return u32(__builtin_popcountll(a)); });
    table["clz" + bits] = lane_by_lane([](T a) { return leading_zeros(a); });
    table["bfind" + suffix<T>()] =
        lane_by_lane([](T a) { return width<T> - 1 - leading_zeros(a); });
    table["bfind.shiftamt" + suffix<T>()] =
        lane_by_lane([](T a) { return a ? leading_zeros(a) : ~0u; });
    table["brev" + bits] = lane_by_lane([](T a) {
        T reversed = 0;
        for (u32 bit = 0; bit < width<T>; ++bit)
            reversed = reversed << 1 | (a >> bit & 1);
        return reversed;
    });
    table["bfe" + suffix<T>()] =
        lanewise([](T a, u32 at, u32 n) { return extract_field(a, at, n); });
    table["bfe" + suffix<Signed>()] =
        lanewise([](Signed a, u32 at, u32 n) { return extract_field(a, at, n); });
    table["bfi" + bits] =
        lanewise([](T a, T b, u32 at, u32 n) { return insert_field(a, b, at, n); });
}

// Each nibble of the selector picks one of eight bytes, or with its top bit, that byte's sign.
u32 permute_bytes(u32 low, u32 high, u32 selector) {
    u32 result = 0;
    for (int k = 0; k < 4; ++k, selector >>= 4) {
        const u32 byte = (selector & 4 ? high : low) >> 8 * (selector & 3) & 0xff;
        result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * k;
    }
    return result;
}

// mov between a register and a list of its parts, the lowest first.
template <class Whole, class Part> void add_packing(Table& table) {
    constexpr size_t parts = sizeof(Whole) / sizeof(Part);
    const auto pack = [](Warp& warp, const Instruction& instruction) {
        warp.assign(instruction.operands[0], [&](unsigned lane) {
            Whole whole = 0;
            for (size_t k = 0; k < parts; ++k)
                whole |= Whole(warp.get<Part>(instruction.operands[k + 1], lane))
                         << k * width<Part>;
            return whole;
        });
    };
    const auto unpack = [](Warp& warp, const Instruction& instruction) {
        const Plane* whole = warp.planes + instruction.operands[parts].plane;
        for (size_t k = 0; k < parts; ++k)
            warp.assign(instruction.operands[k], [&](unsigned lane) {
                return Part(read_lane<Whole>(whole, lane) >> k * width<Part>);
            });
    };
    const std::string name = "mov" + bits_suffix<Whole>();
    table[name + " from " + std::to_string(parts)] = {pack, parts + 1};
    table[name + " into " + std::to_string(parts)] = {unpack, parts + 1};
}

} // namespace

void add_bit_operations(Table& table) {
    for_types<u16, u32, u64>([&](auto t) { add_moves_and_logic<decltype(t)>(table); });
    for_types<u32, u64>([&](auto t) { add_fields<decltype(t)>(table); });
    add_packing<u16, u8>(table);
    add_packing<u32, u8>(table);
    add_packing<u32, u16>(table);
    add_packing<u64, u16>(table);
    add_packing<u64, u32>(table);

    table["mov.pred"] = lanewise([](u32 a) { return u32{a != 0}; });
    table["not.pred"] = lanewise([](u32 a) { return u32{a == 0}; });
    table["and.pred"] = lanewise([](u32 a, u32 b) { return u32{a != 0} & u32{b != 0}; });
    table["or.pred"] = lanewise([](u32 a, u32 b) { return u32{a != 0} | u32{b != 0}; });
    table["xor.pred"] = lanewise([](u32 a, u32 b) { return u32{a != 0} ^ u32 { b != 0 }; });

    table["prmt.b32"] = lanewise([](u32 a, u32 b, u32 c) { return permute_bytes(a, b, c); });
    table["lop3.b32"] = lanewise([](u32 a, u32 b, u32 c, u32 truth) {
        u32 result = 0;
        for (int row = 0; row < 8; ++row)
            result |=
                -(truth >> row & 1) & (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
        return result;
    });
    for (const bool clamps : {false, true}) {
        const std::string mode = clamps ? ".clamp.b32" : ".wrap.b32";
        const auto amount = [clamps](u32 by) { return clamps ? std::min(by, 32u) : by & 31; };
        table["shf.l" + mode] = lanewise([=](u32 low, u32 high, u32 by) {
            return u32((u64{high} << 32 | low) << amount(by) >> 32);
        });
        table["shf.r" + mode] = lanewise(
            [=](u32 low, u32 high, u32 by) { return u32((u64{high} << 32 | low) >> amount(by)); });
    }
}

} // namespace ptx
