// ldmatrix, and mma.sync with f32 sums. The layouts are those of "Matrix Fragments for
// mma.m16n8k16" and
// "... mma.m16n8k8" in the manual. There, groupID = lane / 4 and t = threadID_in_group = lane % 4.
//
//   16 bits  a_i: row groupID + 8 * (i / 2 % 2), column 2 * t + i % 2 + 8 * (i / 4)
//            b_i: row 2 * t + i % 2 + 8 * (i / 2), column groupID
//   tf32     a_i: row groupID + 8 * (i % 2), column t + 4 * (i / 2)
//            b_i: row t + 4 * i, column groupID
//   both     c_i: row groupID + 8 * (i / 2), column 2 * t + i % 2
#include "core/controls.h"
#include "instructions/table.h"
#include "ptx/memory.h"

#include <cstring>

namespace ptx {
namespace {

f32 tf32_to_f32(u32 bits) { return bits_as<f32>(bits & sim::tf32_mask); }

// The operands are four registers of d, four of a, two of b and four of c.
template <class Element, f32 (*widen)(Element)>
void multiply(Warp& warp, const Instruction& instruction) {
    constexpr unsigned packed = sizeof(u32) / sizeof(Element), depth = 8 * packed;
    if (warp.active != all_lanes)
        throw Fault{CUDA_ERROR_LAUNCH_FAILED, "mma in a warp of fewer than 32 threads", 0};
    const std::vector<Operand>& operands = instruction.operands;
    const unsigned wrong_rows = sim::switched_on("WRONG_MMA") ? depth / 2 : 0;
    f32 a[16][depth], b[depth][8], sums[16][8] = {};
    for (unsigned lane = 0; lane < warp_size; ++lane)
        for (unsigned within = 0; within < packed; ++within) {
            // Where a register holds two elements, the first is in its low bits.
            const auto element = [&](unsigned operand) {
                return widen(Element(warp.get<u32>(operands[operand], lane) >> 16 * within));
            };
            const unsigned group = lane / 4, k = lane % 4 * packed + within;
            for (unsigned r = 0; r < 4; ++r)
                a[group + 8 * (r % 2)][k + r / 2 * depth / 2] = element(4 + r);
            for (unsigned r = 0; r < 2; ++r)
                b[(k + r * depth / 2) ^ wrong_rows][group] = element(8 + r);
        }
    for (unsigned row = 0; row < 16; ++row)
        for (unsigned k = 0; k < depth; ++k)
            for (unsigned column = 0; column < 8; ++column)
                sums[row][column] += a[row][k] * b[k][column];
    for (unsigned lane = 0; lane < warp_size; ++lane) {
        f32 d[4];
        for (unsigned i = 0; i < 4; ++i)
            d[i] = warp.get<f32>(operands[10 + i], lane) +
                   sums[lane / 4 + 8 * (i / 2)][lane % 4 * 2 + i % 2];
        for (unsigned i = 0; i < 4; ++i)
            warp.set(operands[i], lane, canonical(d[i]));
    }
}

// Lanes 8m to 8m + 7 give the addresses of the rows of matrix m, which has 8 by 8 elements of 16
// bits. A lane gets the columns 2t and 2t + 1 of row groupID, of the matrix or of its transpose.
Semantics load_matrices(unsigned count, bool transposed) {
    const auto run = [=](Warp& warp, const Instruction& instruction) {
        if (warp.active != all_lanes)
            throw Fault{CUDA_ERROR_LAUNCH_FAILED, "ldmatrix in a warp of fewer than 32 threads", 0};
        u16 rows[warp_size][8];
        for (unsigned lane = 0; lane < 8 * count; ++lane) {
            const u64 address = warp.address(instruction.operands[count], lane, instruction.offset);
            std::memcpy(rows[lane],
                        warp.memory->locate(Space::shared, address, 16, Access::read, warp, lane),
                        16);
        }
        for (unsigned m = 0; m < count; ++m)
            warp.assign(instruction.operands[m], [&](unsigned lane) {
                const auto element = [&](unsigned column) -> u32 {
                    return transposed ? rows[8 * m + column][lane / 4]
                                      : rows[8 * m + lane / 4][column];
                };
                return element(lane % 4 * 2) | element(lane % 4 * 2 + 1) << 16;
            });
    };
    return {run, count + 1, Semantics::whole_warp};
}

} // namespace

void add_matrix_products(Table& table) {
    const auto define = [&](const std::string& shape, const std::string& type, auto run) {
        table["mma.sync.aligned" + shape + ".row.col.f32" + type + type + ".f32"] = {
            run, 14, Semantics::whole_warp};
    };
    define(".m16n8k16", ".f16", multiply<u16, sim::f16_to_f32>);
    define(".m16n8k16", ".bf16", multiply<u16, sim::bf16_to_f32>);
    define(".m16n8k8", ".tf32", multiply<u32, tf32_to_f32>);
    for (const unsigned count : {1, 2, 4})
        for (const bool transposed : {false, true})
            table["ldmatrix.sync.aligned.m8n8.x" + std::to_string(count) +
                  (transposed ? ".trans" : "") + ".shared.b16"] = load_matrices(count, transposed);
}

} // namespace ptx
