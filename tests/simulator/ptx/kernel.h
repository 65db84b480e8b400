// A kernel, decoded for running: its calls are inlined, and its names are planes and addresses.
#pragma once

#include "ptx/syntax.h"
#include "ptx/warp.h"

#include <functional>

namespace ptx {

struct Instruction;

struct Semantics {
    enum Flow { next, whole_warp, barrier, cluster_barrier, branch, exit };

    std::function<void(Warp&, const Instruction&)> run;
    size_t operand_count;
    Flow flow = next;
};

struct Instruction {
    const Semantics* semantics;
    // In the order of the text, with lists spelled out.
    std::vector<Operand> operands{};
    // Added to an address, or the target of a branch.
    s64 offset = 0;
    bool is_guarded = false, guard_is_negated = false;
    Operand guard{};
    const Statement* source = nullptr;
};

// Where the state spaces lie among generic addresses. The host has none of these.
enum class Space : u64 { global, shared, local, parameter, constant, generic };
constexpr int window_shift = 56;
constexpr u64 window(Space space) { return static_cast<u64>(space) << window_shift; }

constexpr u64 page_bytes = 4096;

// Past the static arrays and their gaps, and aligned to no more than 16 bytes.
constexpr u64 dynamic_shared_address = 128 * page_bytes + 16;

struct Range {
    u64 address, bytes;
};

// The planes that every kernel starts with. Each of the first four has x, y and z.
enum Special : u32 { tid = 0, ntid = 3, ctaid = 6, nctaid = 9, laneid = 12, carry, special_count };

struct Kernel {
    std::vector<Instruction> code;
    u32 plane_count = special_count;
    std::map<u64, Operand> constants;
    std::vector<Range> parameters;
    // No two touch one page or neighbouring ones, so that an overrun faults.
    std::vector<Range> shared_variables;
    size_t local_bytes = 0;
    // The module's variables. They cannot be written.
    std::string constant_memory;
    unsigned max_threads;
};

// The kernel refers to the module's statements. Throws a `Refusal` for what is not simulated.
Kernel decode(const Module& module, const Function& function);

} // namespace ptx
