#include "simt/scheduler.h"

#include "core/controls.h"
#include "driver/allocation.h"
#include "driver/execution.h"
#include "simt/fiber.h"
#include "simt/mma.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>

using sim::device_fault;
using sim::text;

namespace simt {
namespace {

struct Thread {
    Index index;
    unsigned warp, lane;
    Fiber fiber;
};

struct Warp {
    unsigned size;
    std::vector<Thread*> waiting;
    const char* instruction;
    // Two sets, since a lane may reach the next exchange while others still read this one.
    Slot slots[2][warp_size];
    unsigned turn;
};

struct Launch {
    const Kernel* kernel = nullptr;
    std::vector<const char*> arguments;
    std::vector<Thread> threads; // in the order in which they start
    std::vector<Warp> warps;
    Thread* current = nullptr;
    size_t started = 0;
    unsigned fibers = 0;
    // A stack, so that a warp runs as far ahead of the others as barriers allow.
    std::vector<Thread*> ready;
    std::vector<Thread*> at_barrier;
    int barrier_line = 0;
    Fiber host = nullptr;
};

Launch& running = *new Launch;

void enter(Thread& thread) {
    running.current = &thread;
    running.kernel->state->thread = thread.index;
    running.kernel->state->lane = thread.lane;
}

void run_new_threads();

// Suspends the caller, and continues with whatever can run.
void yield(Fiber* from) {
    if (!running.ready.empty()) {
        Thread& next = *running.ready.back();
        running.ready.pop_back();
        enter(next);
        if (&next.fiber != from)
            simt_switch_fiber(from, next.fiber);
    } else if (running.started < running.threads.size()) {
        simt_switch_fiber(from, start_fiber(running.fibers++, run_new_threads));
    } else {
        simt_switch_fiber(from, running.host);
    }
}

void run_new_threads() {
    do {
        enter(running.threads[running.started++]);
        running.kernel->run_thread(running.arguments.data());
    } while (running.ready.empty() && running.started < running.threads.size());
    Fiber finished;
    yield(&finished);
}

// Each release reverses the order, so that a missing barrier shows whichever thread writes.
void wait_in(std::vector<Thread*>& group, size_t group_size) {
    Thread& self = *running.current;
    group.push_back(&self);
    if (group.size() == group_size) {
        running.ready.insert(running.ready.end(), group.begin(), group.end());
        group.clear();
    }
    yield(&self.fiber);
}

void barrier(int line) {
    if (!running.at_barrier.empty() && line != running.barrier_line)
        device_fault(CUDA_ERROR_LAUNCH_FAILED, text("threads wait at different barriers, on lines ",
                                                    running.barrier_line, " and ", line));
    running.barrier_line = line;
    wait_in(running.at_barrier, running.threads.size());
}

unsigned long long shuffle(unsigned mask, unsigned long long value, unsigned source_lane) {
    if (mask != ~0u)
        device_fault(CUDA_ERROR_LAUNCH_FAILED, "only the full mask of lanes is simulated");
    return exchange_in_warp("a shuffle or __syncwarp", {value})[source_lane].bits;
}

void fault(bool misaligned, const char* file, unsigned line) {
    if (misaligned)
        device_fault(CUDA_ERROR_MISALIGNED_ADDRESS,
                     text("a misaligned access at ", file, ':', line));
    device_fault(CUDA_ERROR_ILLEGAL_ADDRESS, text("an index past an array at ", file, ':', line));
}

constexpr Services services{barrier, shuffle, mma, fault};

Index unflatten(uint64_t flat, Index size) {
    return {unsigned(flat % size.x), unsigned(flat / size.x % size.y),
            unsigned(flat / size.x / size.y)};
}

void arrange_threads(Index block, std::minstd_rand& random) {
    const unsigned count = block.x * block.y * block.z;
    running.warps.assign((count + warp_size - 1) / warp_size, {});
    std::vector<unsigned> order(running.warps.size());
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), random);
    running.threads.clear();
    for (const unsigned index : order) {
        Warp& warp = running.warps[index];
        warp.size = std::min(warp_size, count - index * warp_size);
        std::memset(warp.slots, sim::poison, sizeof warp.slots);
        for (unsigned lane = 0; lane < warp.size; ++lane)
            running.threads.push_back(
                {unflatten(index * warp_size + lane, block), index, lane, {}});
        std::shuffle(running.threads.end() - warp.size, running.threads.end(), random);
    }
}

void require_nobody_waits() {
    for (const Warp& warp : running.warps) {
        if (!warp.waiting.empty()) {
            enter(*warp.waiting.front());
            device_fault(CUDA_ERROR_LAUNCH_FAILED,
                         text("only ", warp.waiting.size(), " of ", warp.size, " lanes reach ",
                              warp.instruction));
        }
    }
    if (!running.at_barrier.empty()) {
        enter(*running.at_barrier.front());
        device_fault(CUDA_ERROR_LAUNCH_FAILED,
                     text("only ", running.at_barrier.size(), " of ", running.threads.size(),
                          " threads reach the barrier on line ", running.barrier_line));
    }
}

void run_block(Index index, bool first) {
    const Kernel& kernel = *running.kernel;
    // Threads that never wait for each other have no use for shared memory.
    if (first || running.fibers > 1)
        std::memset(kernel.shared_begin, sim::poison, kernel.shared_end - kernel.shared_begin);
    kernel.state->block = index;
    running.started = running.fibers = 0;
    yield(&running.host);
    require_nobody_waits();
}

} // namespace

const Slot* exchange_in_warp(const char* instruction, const Slot& mine) {
    Warp& warp = running.warps[running.current->warp];
    if (!warp.waiting.empty() && warp.instruction != instruction)
        device_fault(CUDA_ERROR_LAUNCH_FAILED,
                     text("a warp is split between ", warp.instruction, " and ", instruction));
    warp.instruction = instruction;
    Slot* slots = warp.slots[warp.turn];
    slots[running.current->lane] = mine;
    if (warp.waiting.size() + 1 == warp.size)
        warp.turn ^= 1;
    wait_in(warp.waiting, warp.size);
    return slots;
}

unsigned current_lane() { return running.current->lane; }

void launch(const Kernel& kernel, Index grid, Index block,
            const std::vector<std::string>& arguments) {
    // The order changes from launch to launch, as a GPU's does.
    static std::minstd_rand random(sim::setting("SEED", 0) + 1);
    running.kernel = &kernel;
    running.arguments.clear();
    for (const std::string& argument : arguments)
        running.arguments.push_back(argument.data());
    *kernel.state = {{}, {}, block, grid, 0, &services};
    arrange_threads(block, random);
    prepare_mma();

    // A stride that is coprime to the count visits every block once.
    const uint64_t blocks = uint64_t{grid.x} * grid.y * grid.z;
    uint64_t stride = random() % blocks, flat = random() % blocks;
    while (std::gcd(stride, blocks) != 1)
        ++stride;
    for (uint64_t done = 0; done < blocks; ++done, flat = (flat + stride) % blocks)
        run_block(unflatten(flat, grid), done == 0);
    running.kernel = nullptr;
}

std::string abandon_launch() {
    if (!running.kernel)
        return "";
    const State& state = *running.kernel->state;
    running.kernel = nullptr;
    running.ready.clear();
    running.at_barrier.clear();
    return text(", in thread ", state.thread, " of block ", state.block);
}

} // namespace simt
