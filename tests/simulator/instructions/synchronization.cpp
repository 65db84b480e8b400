// Control flow, barriers, and the exchanges within a warp.
#include "instructions/table.h"
#include "ptx/memory.h"

namespace ptx {
namespace {

using Run = std::function<void(Warp&, const Instruction&)>;

// An instruction whose last operand is the mask of the lanes that take part.
Semantics with_whole_warp(size_t operand_count, const Run& run) {
    const auto checked = [run](Warp& warp, const Instruction& instruction) {
        if (warp.present & ~warp.get<u32>(instruction.operands.back(), 0))
            throw Fault{CUDA_ERROR_LAUNCH_FAILED, "only the full mask of lanes is simulated", 0};
        run(warp, instruction);
    };
    return {checked, operand_count, Semantics::whole_warp};
}

enum class Shuffle { up, down, butterfly, index };

// The operands are d|p, a, b, c and the mask. c holds the clamp and the mask of the segment.
Semantics shuffle(Shuffle mode) {
    return with_whole_warp(6, [mode](Warp& warp, const Instruction& instruction) {
        const std::vector<Operand>& operands = instruction.operands;
        Plane values, in_range;
        for_each_lane(warp.active, [&](unsigned own) {
            const int lane = own, b = warp.get<u32>(operands[3], own) & 31;
            const int c = warp.get<s32>(operands[4], own), segment = c >> 8 & 31;
            const int first = lane & segment, bound = first | (c & 31 & ~segment);
            const int wanted = mode == Shuffle::up          ? lane - b
                               : mode == Shuffle::down      ? lane + b
                               : mode == Shuffle::butterfly ? lane ^ b
                                                            : first | (b & ~segment);
            in_range[own] = mode == Shuffle::up ? wanted >= bound : wanted <= bound;
            const unsigned source = in_range[own] ? wanted : lane;
            if (!(warp.present >> source & 1))
                throw Fault{CUDA_ERROR_LAUNCH_FAILED, "a shuffle from a lane that the block lacks",
                            own};
            values[own] = warp.get<u32>(operands[2], source);
        });
        for_each_lane(warp.active, [&](unsigned lane) {
            warp.set(operands[0], lane, values[lane]);
            warp.set(operands[1], lane, in_range[lane]);
        });
    });
}

Semantics vote(u32 (*outcome)(LaneMask agreeing, LaneMask voters)) {
    return with_whole_warp(3, [outcome](Warp& warp, const Instruction& instruction) {
        const u32 result =
            outcome(warp.lanes_where(instruction.operands[1]) & warp.active, warp.active);
        warp.assign(instruction.operands[0], [result](unsigned) { return result; });
    });
}

} // namespace

void add_synchronization(Table& table) {
    table["bra"] = {{}, 0, Semantics::branch};
    table["exit"] = {{}, 0, Semantics::exit};
    table["trap"] = {[](Warp& warp, const Instruction&) {
                         throw Fault{CUDA_ERROR_LAUNCH_FAILED, "a trap",
                                     u32(__builtin_ctz(warp.active))};
                     },
                     0};
    table["bar.sync"] = table["barrier.sync"] = {{}, 1, Semantics::barrier};
    // The decoder admits these only together, so the first can do the waiting.
    table["barrier.cluster.arrive.aligned"] = {{}, 0, Semantics::cluster_barrier};
    table["barrier.cluster.wait.aligned"] =
        table["griddepcontrol.launch_dependents"] = {[](Warp&, const Instruction&) {}, 0};
    table["mapa.u64"] = {[](Warp& warp, const Instruction& instruction) {
                             const std::vector<Operand>& operands = instruction.operands;
                             for_each_lane(warp.active, [&](unsigned lane) {
                                 warp.set(operands[0], lane,
                                          warp.memory->in_block(warp.get<u64>(operands[1], lane),
                                                                warp.get<u32>(operands[2], lane),
                                                                lane));
                             });
                         },
                         3};
    table["griddepcontrol.wait"] = {[](Warp& warp, const Instruction&) {
                                        warp.waited |= warp.active;
                                        warp.memory->note_wait();
                                    },
                                    0};
    // Unlike a shuffle, this orders the lanes' accesses to memory.
    table["bar.warp.sync"] = with_whole_warp(1, [](Warp& warp, const Instruction&) {
        warp.time = warp.memory->races.synchronize_warp();
    });

    table["shfl.sync.up.b32"] = shuffle(Shuffle::up);
    table["shfl.sync.down.b32"] = shuffle(Shuffle::down);
    table["shfl.sync.bfly.b32"] = shuffle(Shuffle::butterfly);
    table["shfl.sync.idx.b32"] = shuffle(Shuffle::index);
    table["vote.sync.ballot.b32"] = vote([](LaneMask agreeing, LaneMask) { return agreeing; });
    table["vote.sync.any.pred"] =
        vote([](LaneMask agreeing, LaneMask) { return u32{agreeing != 0}; });
    table["vote.sync.all.pred"] =
        vote([](LaneMask agreeing, LaneMask voters) { return u32{agreeing == voters}; });
}

} // namespace ptx
