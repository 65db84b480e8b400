#include "ptx/warp.h"

namespace ptx {
namespace {

constexpr Plane bit_of_lane = [] {
    Plane bits{};
    for (unsigned lane = 0; lane < warp_size; ++lane)
        bits[lane] = 1u << lane;
    return bits;
}();

} // namespace

LaneMask Warp::lanes_where(Operand predicate) const {
    LaneMask lanes = 0;
    for (unsigned lane = 0; lane < warp_size; ++lane)
        lanes |= bit_of_lane[lane] & -u32{planes[predicate.plane][lane] != 0};
    return lanes;
}

void Warp::write_active(u32 plane, const Plane& values) {
    const u32* __restrict source = values.data();
    u32* __restrict target = planes[plane].data();
    const LaneMask lanes = active;
#pragma GCC ivdep
    for (unsigned lane = 0; lane < warp_size; ++lane)
        target[lane] ^= (target[lane] ^ source[lane]) & -u32{(lanes & bit_of_lane[lane]) != 0};
}

void Warp::extend(Operand operand, bool with_sign) {
    Plane high;
    for (unsigned lane = 0; lane < warp_size; ++lane)
        high[lane] = with_sign ? get<s32>(operand, lane) >> 31 : 0;
    write_active(operand.plane + 1, high);
}

} // namespace ptx
