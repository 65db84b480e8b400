// The state spaces of one launch. Every access is checked for its bounds, alignment and races.
#pragma once

#include "ptx/footprint.h"
#include "ptx/profile.h"
#include "ptx/races.h"

#include <optional>
#include <unordered_map>

namespace ptx {

class Memory {
public:
    Memory(const Kernel& kernel, std::string parameters, size_t dynamic_bytes, unsigned cluster);

    // Where the host keeps what a lane accesses. `bytes` is a power of two.
    char* locate(Space space, u64 address, unsigned bytes, Access access, const Warp& warp,
                 unsigned lane) {
        if (address & (bytes - 1))
            throw Fault{CUDA_ERROR_MISALIGNED_ADDRESS, "a misaligned access", lane};
        if (space == Space::generic || (space == Space::global && address >> window_shift))
            space = resolve(space, address, lane);
        if (space != Space::global && space != Space::shared)
            return locate_untracked(space, address, bytes, access, warp, lane);
        if (profile && access != Access::landing)
            profile->add(space, address, bytes, lane);
        Page& page = space == Space::global ? global_page(address, bytes, lane)
                                            : shared_page(address, warp, lane);
        const unsigned offset = address % page_bytes;
        if (offset < page.begin || offset + bytes > page.end)
            fail_outside(space, address, lane);
        if (space == Space::global) {
            const bool is_early = !(warp.waited >> lane & 1);
            page.is_read_early |= is_early || access == Access::invariant_read;
            footprint_.writes_early |=
                is_early && (access == Access::write || access == Access::atomic);
            footprint_.can_repeat &= access != Access::atomic;
            footprint_.counts.accessed_bytes += bytes;
        }
        if (bytes < 1u << page.cell_shift)
            split_cells(page, bytes);
        Cell* cells = &page.cells[offset >> page.cell_shift];
        for (unsigned k = 0; k < bytes >> page.cell_shift; ++k)
            races.record(cells[k], access, space == Space::shared, warp, lane);
        return page.data + offset;
    }

    // Bounds the shadow of a huge launch. A race with a block before this goes unnoticed.
    void forget_if_large();

    // The shared address in the block of a rank, as mapa gives it.
    u64 in_block(u64 address, unsigned rank, unsigned lane) const;
    void note_wait() { footprint_.has_waited = true; }
    void note_output() { footprint_.can_repeat = false; }
    Footprint footprint();

    Races races;
    // Whether a block has accessed another's shared memory since their last barrier.
    bool has_remote_access = false;
    std::optional<Profile> profile;

private:
    struct Page {
        char* data = nullptr;
        // The part that may be accessed.
        unsigned begin = 0, end = 0;
        // A cell is as large as the smallest access so far.
        unsigned cell_shift = __builtin_ctz(page_bytes);
        std::vector<Cell> cells{1};
        bool is_read_early = false;
    };

    struct RecentPage {
        u64 number = ~u64{0};
        Page* page = nullptr;
    };

    Page& global_page(u64 address, unsigned bytes, unsigned lane) {
        RecentPage& recent = recent_pages_[address / page_bytes % recent_pages_.size()];
        if (recent.number != address / page_bytes)
            recent = {address / page_bytes, &find_global_page(address, bytes, lane)};
        return *recent.page;
    }

    // Above its 32 bits, an address in the cluster has the rank plus one.
    Page& shared_page(u64 address, const Warp& warp, unsigned lane) {
        const u64 rank = address >> 32 ? (address >> 32) - 1 : warp.rank;
        const u64 page = u32(address) / page_bytes;
        if (rank >= cluster_ || page >= pages_per_block_)
            fail_outside(Space::shared, address, lane);
        has_remote_access |= rank != warp.rank;
        return shared_pages_[rank * pages_per_block_ + page];
    }

    void add_to_footprint();

    // Takes the window off the address, and gives the space that it belongs to.
    static Space resolve(Space space, u64& address, unsigned lane);
    Page& find_global_page(u64 address, unsigned bytes, unsigned lane);
    char* locate_untracked(Space space, u64 address, unsigned bytes, Access access,
                           const Warp& warp, unsigned lane);
    void split_cells(Page& page, unsigned bytes);
    [[noreturn]] static void fail_outside(Space space, u64 address, unsigned lane);

    const size_t local_bytes_;
    const unsigned cluster_;
    size_t pages_per_block_ = 0;
    Footprint footprint_;
    std::string parameters_, constants_, shared_;
    std::vector<Page> shared_pages_;
    std::unordered_map<u64, Page> global_pages_;
    // A prime count, so that large strides spread over it.
    std::array<RecentPage, 509> recent_pages_;
    size_t cell_count_ = 0;
};

} // namespace ptx
