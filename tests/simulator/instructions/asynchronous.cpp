// cp.async. A copy reads its source at once and lands only at the wait for its group. Until then
// its target counts as unwritten.
#include "instructions/table.h"
#include "ptx/memory.h"

#include <algorithm>
#include <cstring>

namespace ptx {
namespace {

// The operands are the target, the source, the size, and perhaps how much of that is read.
void start_copy(Warp& warp, const Instruction& instruction, bool only_16_bytes) {
    const std::vector<Operand>& operands = instruction.operands;
    for_each_lane(warp.active, [&](unsigned lane) {
        const u32 bytes = warp.get<u32>(operands[2], lane);
        const u32 read = warp.get<u32>(operands.back(), lane);
        if (read > bytes || (bytes != 16 && (only_16_bytes || (bytes != 4 && bytes != 8))))
            throw Fault{CUDA_ERROR_ILLEGAL_INSTRUCTION, "cp.async of a wrong size", lane};
        if (read != 0 && read != bytes)
            throw Fault{CUDA_ERROR_LAUNCH_FAILED, "cp.async of a part is not simulated", lane};
        PendingCopy copy{warp.address(operands[0], lane), bytes, lane, warp.committed[lane], {}};
        // The manual does not exempt a source of which nothing is read from being valid.
        const char* source = warp.memory->locate(Space::global, warp.address(operands[1], lane),
                                                 bytes, Access::read, warp, lane);
        std::memcpy(copy.data, source, read);
        warp.memory->locate(Space::shared, copy.target, bytes, Access::promise, warp, lane);
        warp.copies.push_back(copy);
    });
}

void commit(Warp& warp) {
    for_each_lane(warp.active, [&](unsigned lane) { ++warp.committed[lane]; });
}

void land(Warp& warp, u32 groups_left) {
    const auto stays = [&](const PendingCopy& copy) {
        return !(warp.active >> copy.lane & 1) ||
               copy.group + groups_left >= warp.committed[copy.lane];
    };
    const auto due = std::stable_partition(warp.copies.begin(), warp.copies.end(), stays);
    for (auto copy = due; copy != warp.copies.end(); ++copy)
        std::memcpy(warp.memory->locate(Space::shared, copy->target, copy->bytes, Access::landing,
                                        warp, copy->lane),
                    copy->data, copy->bytes);
    warp.copies.erase(due, warp.copies.end());
}

} // namespace

void add_asynchronous_copies(Table& table) {
    for (const std::string level : {"ca", "cg"})
        for (const size_t operands : {3, 4})
            table["cp.async." + level + ".shared.global of " + std::to_string(operands)] = {
                [only_16_bytes = level == "cg"](Warp& warp, const Instruction& instruction) {
                    start_copy(warp, instruction, only_16_bytes);
                },
                operands};
    table["cp.async.commit_group"] = {[](Warp& warp, const Instruction&) { commit(warp); }, 0};
    table["cp.async.wait_group"] = {[](Warp& warp, const Instruction& instruction) {
                                        land(warp, warp.get<u32>(instruction.operands[0], 0));
                                    },
                                    1};
    table["cp.async.wait_all"] = {[](Warp& warp, const Instruction&) {
                                      commit(warp);
                                      land(warp, 0);
                                  },
                                  0};
}

} // namespace ptx
