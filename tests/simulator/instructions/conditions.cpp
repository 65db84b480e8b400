// cudaGraphSetConditional, which the driver provides to kernels.
#include "core/conditions.h"
#include "instructions/table.h"
#include "ptx/memory.h"

#include <cstring>

namespace ptx {

// The operands are the local addresses of the handle and the value.
void add_conditions(Table& table) {
    const auto run = [](Warp& warp, const Instruction& instruction) {
        warp.memory->note_output();
        for_each_lane(warp.active, [&](unsigned lane) {
            const auto parameter = [&](size_t k, auto value) {
                const u64 address =
                    window(Space::local) + warp.get<u64>(instruction.operands[k], lane);
                std::memcpy(&value,
                            warp.memory->locate(Space::generic, address, sizeof value, Access::read,
                                                warp, lane),
                            sizeof value);
                return value;
            };
            sim::set_conditions().emplace_back(parameter(0, u64{}), parameter(1, u32{}));
        });
    };
    table["cudaGraphSetConditional"] = {run, 2};
}

} // namespace ptx
