// The race detector. Two accesses to a byte race if one writes, they are not both atomic, and no
// barrier orders them. Blocks run one at a time and nothing orders them, so a clock that ticks at
// each block and each barrier says all there is to know of an earlier access. The blocks of a
// cluster take turns from one of its barriers to the next.
#pragma once

#include "ptx/warp.h"

namespace ptx {

// An asynchronous copy is a `promise` when it starts, and a `landing` when it is waited for.
enum class Access { read, invariant_read, write, atomic, promise, landing };

// The latest access, which stands for all those that are not ordered before it too.
struct Stamp {
    u64 time : 51; // 0 for none
    u64 thread : 10;
    u64 by_several_lanes : 1;
    u64 by_several_warps : 1;
    // A write that was atomic, or a read through ld.global.nc.
    u64 is_special : 1;
};

// The shadow of a few bytes that are only ever accessed together.
struct Cell {
    Stamp write, read;
};

class Races {
public:
    void start_cluster() { cluster_start_ = cluster_barrier_ = ++now_; }
    void pass_cluster_barrier() { cluster_barrier_ = ++now_; }
    // Also when it goes on after a barrier of its cluster.
    u64 start_block() { return block_start_ = barrier_ = ++now_; }
    u64 pass_barrier() { return barrier_ = ++now_; }
    u64 synchronize_warp() { return ++now_; }

    void record(Cell& cell, Access access, bool is_shared, const Warp& warp, unsigned lane) const {
        const bool reads = access == Access::read || access == Access::invariant_read;
        if (is_shared && cell.write.time < cluster_start_) {
            if (reads || access == Access::atomic)
                fail("a read of shared memory that the block has not written", lane);
            cell = {};
        }
        if (reads ? access == Access::invariant_read && cell.write.time : cell.read.is_special)
            fail("ld.global.nc of memory that the launch writes", lane);
        if (!is_ordered(cell.write, warp, lane) &&
            !(access == Access::atomic && cell.write.is_special))
            fail_race(reads, "wrote", cell.write, is_shared, lane);
        if (!reads && !is_ordered(cell.read, warp, lane))
            fail_race(reads, "read", cell.read, is_shared, lane);

        if (access == Access::promise) {
            cell = {};
            return;
        }
        Stamp& stamp = reads ? cell.read : cell.write;
        const bool is_special =
            reads ? access == Access::invariant_read || stamp.is_special : access == Access::atomic;
        Stamp next = stamp;
        if (is_ordered(stamp, warp, lane))
            next = {warp.time, warp.first_thread + lane, false, false, false};
        else if (stamp.thread - warp.first_thread < warp_size)
            next.by_several_lanes = true;
        else
            next.by_several_warps = true;
        next.is_special = is_special;
        stamp = next;
    }

private:
    bool is_ordered(Stamp earlier, const Warp& warp, unsigned lane) const {
        if (earlier.time < barrier_)
            return earlier.time == 0 || earlier.time >= block_start_ ||
                   (earlier.time >= cluster_start_ && earlier.time < cluster_barrier_);
        const unsigned earlier_lane = earlier.thread - warp.first_thread;
        return !earlier.by_several_warps && earlier_lane < warp_size &&
               (earlier.time < warp.time || (earlier_lane == lane && !earlier.by_several_lanes));
    }

    [[noreturn]] static void fail(const std::string& reason, unsigned lane);
    [[noreturn]] void fail_race(bool reads, const char* did, Stamp earlier, bool is_shared,
                                unsigned lane) const;

    u64 now_ = 0, block_start_ = 0, barrier_ = 0, cluster_start_ = 0, cluster_barrier_ = 0;
};

} // namespace ptx
