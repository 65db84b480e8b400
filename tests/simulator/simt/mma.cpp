// The layouts are those of "Matrix Fragments for mma.m16n8k16" and "... mma.m16n8k8" in the PTX
// ISA manual. There, groupID = lane / 4 and t = threadID_in_group = lane % 4.
//
//   16 bits  a_i: row groupID + 8 * (i / 2 % 2), column 2 * t + i % 2 + 8 * (i / 4)
//            b_i: row 2 * t + i % 2 + 8 * (i / 2), column groupID
//   tf32     a_i: row groupID + 8 * (i % 2), column t + 4 * (i / 2)
//            b_i: row t + 4 * i, column groupID
//   both     c_i: row groupID + 8 * (i / 2), column 2 * t + i % 2
#include "simt/mma.h"

#include "core/controls.h"
#include "device/number_formats.h"
#include "simt/scheduler.h"

namespace simt {
namespace {

constexpr unsigned first_b = 8; // A slot holds a_0 to a_7, then b_0 to b_3.
bool reverses_b = false;

// Where a register holds two elements, the first is in its low bits.
float unpack(MmaType type, const unsigned* registers, unsigned i) {
    if (type == MmaType::tf32)
        return bits_as<float>(registers[i] & tf32_mask);
    const auto bits = static_cast<unsigned short>(registers[i / 2] >> (i % 2 * 16));
    return type == MmaType::f16 ? f16_to_f32(bits) : bf16_to_f32(bits);
}

template <unsigned packed>
void multiply(const char* name, MmaType type, float* c, const unsigned* a, const unsigned* b) {
    Slot mine{};
    for (unsigned i = 0; i < 4 * packed; ++i)
        mine.fragments[i] = unpack(type, a, i);
    for (unsigned i = 0; i < 2 * packed; ++i)
        mine.fragments[first_b + (reverses_b ? 2 * packed - 1 - i : i)] = unpack(type, b, i);
    const Slot* lanes = exchange_in_warp(name, mine);

    const unsigned lane = current_lane();
    for (unsigned i = 0; i < 4; ++i) {
        const unsigned row = lane / 4 + 8 * (i / 2), column = 2 * (lane % 4) + i % 2;
        float sum = 0;
#pragma GCC unroll 16
        for (unsigned k = 0; k < 8 * packed; ++k) {
            const unsigned t = k / packed % 4, half = k / packed / 4, within = k % packed;
            sum += lanes[row % 8 * 4 + t].fragments[(2 * half + row / 8) * packed + within] *
                   lanes[column * 4 + t].fragments[first_b + half * packed + within];
        }
        c[i] += sum;
    }
}

} // namespace

void prepare_mma() { reverses_b = sim::switched_on("WRONG_MMA"); }

void mma(MmaType type, float* c, const unsigned* a, const unsigned* b) {
    if (type == MmaType::tf32)
        multiply<1>("mma.m16n8k8", type, c, a, b);
    else
        multiply<2>("mma.m16n8k16", type, c, a, b);
}

} // namespace simt
