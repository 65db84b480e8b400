#include "ptx/launch.h"

#include "core/controls.h"
#include "driver/allocation.h"
#include "driver/execution.h"
#include "instructions/float_mode.h"
#include "ptx/memory.h"

#include <algorithm>
#include <memory>
#include <numeric>
#include <random>

using sim::text;

namespace ptx {
namespace {

Index unflatten(u64 flat, Index size) {
    return {unsigned(flat % size.x), unsigned(flat / size.x % size.y),
            unsigned(flat / size.x / size.y)};
}

void fill(Plane* planes, Index index) {
    planes[0].fill(index.x);
    planes[1].fill(index.y);
    planes[2].fill(index.z);
}

// A warp's registers and local memory. One that has ended leaves them to the next.
struct Storage {
    std::vector<Plane> planes;
    std::string local;
};

// Lanes that are at the same instruction.
struct Group {
    size_t position;
    LaneMask lanes;
    // For the warp's other lanes, or for the block.
    bool waits = false;
};

struct RunningWarp : Warp {
    std::array<Plane, 3> thread_indices;
    std::unique_ptr<Storage> storage;
    // By position. The first runs, so that lanes which took a branch meet the others again.
    std::vector<Group> groups;

    void add(Group group) {
        auto place = groups.begin();
        while (place != groups.end() && place->position < group.position)
            ++place;
        if (place != groups.end() && place->position == group.position)
            *place = {group.position, place->lanes | group.lanes};
        else
            groups.insert(place, group);
    }
};

struct Block {
    Index index;
    std::vector<RunningWarp> warps;
};

class Launch {
public:
    Launch(const Kernel& kernel, const Configuration& configuration, const std::string& parameters,
           std::minstd_rand& random)
        : kernel_(kernel), grid_(configuration.grid), block_(configuration.block),
          memory_(kernel, parameters, configuration.dynamic_shared_bytes, configuration.cluster),
          cluster_(configuration.cluster) {
        for (size_t rank = 0; rank < cluster_.size(); ++rank) {
            std::vector<RunningWarp>& warps = cluster_[rank].warps;
            for (u64 first = 0; first < block_.volume(); first += warp_size)
                set_up(warps.emplace_back(), first, rank);
            std::shuffle(warps.begin(), warps.end(), random);
        }
        std::shuffle(cluster_.begin(), cluster_.end(), random);
        if (sim::switched_on("PROFILE"))
            memory_.profile.emplace();
    }

    const std::optional<Profile>& profile() const { return memory_.profile; }

    Footprint footprint() {
        Footprint footprint = memory_.footprint();
        footprint.counts.blocks = grid_.volume();
        footprint.counts.warps_per_block = cluster_[0].warps.size();
        footprint.counts.instructions = instructions_;
        return footprint;
    }

    void run_cluster(u64 first_block) {
        memory_.forget_if_large();
        memory_.races.start_cluster();
        for (bool is_first_turn = true;; is_first_turn = false) {
            memory_.has_remote_access = false;
            size_t waiting = 0;
            for (Block& block : cluster_) {
                block.index = unflatten(first_block + block.warps[0].rank, grid_);
                waiting += run_turn(block, is_first_turn);
            }
            if (memory_.has_remote_access && (is_first_turn || waiting == 0))
                sim::device_fault(
                    CUDA_ERROR_ILLEGAL_ADDRESS,
                    "an access to the shared memory of a block that may not be running");
            if (waiting == 0)
                return;
            if (waiting != cluster_.size())
                sim::device_fault(
                    CUDA_ERROR_LAUNCH_FAILED,
                    text("only ", waiting, " blocks arrive at their cluster's barrier"));
            memory_.races.pass_cluster_barrier();
        }
    }

private:
    void set_up(RunningWarp& warp, u64 first_thread, unsigned rank) {
        warp.first_thread = first_thread;
        warp.present =
            all_lanes >> (warp_size - std::min<u64>(block_.volume() - first_thread, warp_size));
        warp.memory = &memory_;
        warp.rank = rank;
        for (unsigned lane = 0; lane < warp_size; ++lane) {
            const Index index = unflatten(first_thread + lane, block_);
            warp.thread_indices[0][lane] = index.x;
            warp.thread_indices[1][lane] = index.y;
            warp.thread_indices[2][lane] = index.z;
        }
    }

    // Until the block has ended, or waits at its cluster's barrier, for which it gives true.
    bool run_turn(Block& block, bool is_first) {
        block_index_ = block.index;
        const u64 time = memory_.races.start_block();
        for (RunningWarp& warp : block.warps) {
            if (is_first)
                start(warp);
            warp.time = time;
            run(warp);
        }
        while (const Semantics* barrier = release_barrier(block.warps)) {
            if (barrier->flow == Semantics::cluster_barrier)
                return true;
            for (RunningWarp& warp : block.warps)
                run(warp);
        }
        return false;
    }

    std::unique_ptr<Storage> new_storage() const {
        auto storage = std::make_unique<Storage>();
        std::vector<Plane>& planes = storage->planes;
        planes.resize(kernel_.plane_count);
        fill(&planes[ntid], block_);
        fill(&planes[nctaid], grid_);
        std::iota(planes[laneid].begin(), planes[laneid].end(), 0);
        for (const auto& [bits, operand] : kernel_.constants) {
            planes[operand.plane].fill(static_cast<u32>(bits));
            planes[operand.plane + 1].fill(bits >> 32);
        }
        return storage;
    }

    void start(RunningWarp& warp) {
        if (spare_storage_.empty())
            spare_storage_.push_back(new_storage());
        warp.storage = std::move(spare_storage_.back());
        spare_storage_.pop_back();
        warp.planes = warp.storage->planes.data();
        warp.local =
            warp.storage->local.assign(warp_size * kernel_.local_bytes, sim::poison).data();
        std::copy(warp.thread_indices.begin(), warp.thread_indices.end(), warp.planes + tid);
        fill(warp.planes + ctaid, block_index_);
        warp.waited = 0;
        warp.copies.clear();
        warp.groups = {{0, warp.present}};
    }

    // Until the warp has ended, or waits at a barrier.
    void run(RunningWarp& warp) {
        std::vector<Group>& groups = warp.groups;
        const auto can_run = [](const Group& group) { return !group.waits; };
        for (auto first = groups.begin();
             (first = std::find_if(groups.begin(), groups.end(), can_run)) != groups.end();) {
            const Group group = *first;
            const auto next = groups.erase(first);
            run_group(warp, group, next == groups.end() ? kernel_.code.size() : next->position);
        }
        if (groups.empty())
            spare_storage_.push_back(std::move(warp.storage));
        else if (groups[0].lanes != warp.present)
            fail_to_meet(warp, __builtin_popcount(groups[0].lanes),
                         __builtin_popcount(warp.present), "lanes");
    }

    // Until the group branches, waits, ends or reaches `limit`, where the next one is.
    void run_group(RunningWarp& warp, Group group, size_t limit) {
        size_t position = group.position;
        try {
            for (; position < limit; ++position) {
                const Instruction& instruction = kernel_.code[position];
                const Semantics& semantics = *instruction.semantics;
                ++instructions_;
                warp.active = group.lanes;
                if (instruction.is_guarded)
                    warp.active &= warp.lanes_where(instruction.guard) ^
                                   (instruction.guard_is_negated ? all_lanes : 0);
                if (!warp.active)
                    continue;
                if (semantics.flow == Semantics::next ||
                    (semantics.flow == Semantics::whole_warp && warp.active == warp.present)) {
                    semantics.run(warp, instruction);
                    if (memory_.profile)
                        memory_.profile->end_instruction();
                    continue;
                }
                if (warp.active != group.lanes)
                    warp.add({position + 1, group.lanes & ~warp.active});
                if (semantics.flow == Semantics::branch)
                    warp.add({static_cast<size_t>(instruction.offset), warp.active});
                else if (semantics.flow != Semantics::exit)
                    warp.add({position, warp.active, true});
                return;
            }
        } catch (const Fault& fault) {
            fail(warp, position, fault);
        }
        warp.add({position, group.lanes});
    }

    // Gives the barrier, or null if all warps have ended.
    const Semantics* release_barrier(std::vector<RunningWarp>& warps) {
        const auto waits = [](const RunningWarp& warp) { return !warp.groups.empty(); };
        const auto first = std::find_if(warps.begin(), warps.end(), waits);
        if (first == warps.end())
            return nullptr;
        const size_t position = first->groups[0].position;
        unsigned arrived = 0;
        for (const RunningWarp& warp : warps)
            if (waits(warp) && warp.groups[0].position == position)
                arrived += __builtin_popcount(warp.present);
        if (arrived != block_.volume())
            fail_to_meet(*first, arrived, block_.volume(), "threads");
        const u64 time = memory_.races.pass_barrier();
        for (RunningWarp& warp : warps) {
            warp.groups = {{position + 1, warp.present}};
            warp.time = time;
        }
        // So that no warp is always the first.
        std::reverse(warps.begin(), warps.end());
        return kernel_.code[position].semantics;
    }

    [[noreturn]] void fail_to_meet(const RunningWarp& warp, unsigned arrived, unsigned expected,
                                   const char* members) const {
        const Group& group = warp.groups[0];
        fail(warp, group.position,
             {CUDA_ERROR_LAUNCH_FAILED,
              text("only ", arrived, " of ", expected, ' ', members, " arrive"),
              static_cast<unsigned>(__builtin_ctz(group.lanes))});
    }

    [[noreturn]] void fail(const Warp& warp, size_t position, const Fault& fault) const {
        const Statement& source = *kernel_.code[position].source;
        sim::device_fault(fault.status, text(fault.reason, ", at ", source.name, " on line ",
                                             source.line, " of the PTX, in thread ",
                                             unflatten(warp.first_thread + fault.lane, block_),
                                             " of block ", block_index_));
    }

    const Kernel& kernel_;
    const Index grid_, block_;
    Index block_index_{};
    Memory memory_;
    std::vector<Block> cluster_;
    u64 instructions_ = 0;
    std::vector<std::unique_ptr<Storage>> spare_storage_;
};

} // namespace

Footprint launch(const Kernel& kernel, const Configuration& configuration,
                 const std::string& parameters) {
    const Index grid = configuration.grid;
    // The order changes from launch to launch, as a GPU's does.
    static std::minstd_rand random(sim::setting("SEED", 0) + 1);
    // The host program may have chosen to flush subnormals.
    const FloatMode mode(FloatMode::nearest);
    Launch launch(kernel, configuration, parameters, random);

    // A stride that is coprime to the count visits every cluster once.
    const u64 blocks = grid.volume(), clusters = blocks / configuration.cluster;
    u64 stride = random() % clusters, flat = random() % clusters;
    while (std::gcd(stride, clusters) != 1)
        ++stride;
    for (u64 done = 0; done < clusters; ++done, flat = (flat + stride) % clusters)
        launch.run_cluster(flat * configuration.cluster);
    if (launch.profile())
        sim::controls().profiles +=
            text(R"({"blocks":)", blocks, R"(,"threads":)", configuration.block.volume(), ',',
                 *launch.profile(), "}\n");
    return launch.footprint();
}

} // namespace ptx
