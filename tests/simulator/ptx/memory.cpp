#include "ptx/memory.h"

#include "driver/allocation.h"
#include "driver/execution.h"

#include <algorithm>

using sim::text;

namespace ptx {

Memory::Memory(const Kernel& kernel, std::string parameters, size_t dynamic_bytes, unsigned cluster)
    : local_bytes_(kernel.local_bytes), cluster_(cluster), parameters_(std::move(parameters)),
      constants_(kernel.constant_memory) {
    std::vector<Range> ranges = kernel.shared_variables;
    if (dynamic_bytes != 0)
        ranges.push_back({dynamic_shared_address, dynamic_bytes});
    for (const auto& [address, bytes] : ranges) {
        pages_per_block_ = std::max(pages_per_block_, (address + bytes - 1) / page_bytes + 1);
        shared_pages_.resize(pages_per_block_);
        for (u64 start = address / page_bytes * page_bytes; start < address + bytes;
             start += page_bytes) {
            Page& page = shared_pages_[start / page_bytes];
            page.begin = std::max(address, start) - start;
            page.end = std::min(address + bytes - start, page_bytes);
        }
    }
    shared_pages_.resize(cluster * pages_per_block_);
    shared_.resize(shared_pages_.size() * page_bytes);
    for (size_t k = 0; k < shared_pages_.size(); ++k) {
        shared_pages_[k] = shared_pages_[k % pages_per_block_];
        shared_pages_[k].data = shared_.data() + k * page_bytes;
    }
}

u64 Memory::in_block(u64 address, unsigned rank, unsigned lane) const {
    if (address >> window_shift != static_cast<u64>(Space::shared) || rank >= cluster_)
        throw Fault{CUDA_ERROR_ILLEGAL_ADDRESS, "mapa of no shared memory of the cluster", lane};
    return window(Space::shared) + (u64{rank + 1} << 32) + u32(address);
}

Footprint Memory::footprint() {
    add_to_footprint();
    return std::move(footprint_);
}

void Memory::add_to_footprint() {
    for (const auto& [number, page] : global_pages_) {
        if (page.is_read_early)
            footprint_.read_early.insert(number);
        const u64 bytes = u64{1} << page.cell_shift;
        for (size_t k = 0; k < page.cells.size(); ++k) {
            const auto& [write, read] = page.cells[k];
            if (!write.time && !read.time)
                continue;
            footprint_.can_repeat &= !write.time || !read.time;
            footprint_.counts.distinct_bytes += bytes;
            std::vector<Range>& ranges = write.time ? footprint_.written : footprint_.read;
            const u64 address = number * page_bytes + k * bytes;
            if (k == 0 || ranges.empty() || ranges.back().address + ranges.back().bytes != address)
                ranges.push_back({address, 0});
            ranges.back().bytes += bytes;
        }
    }
}

void Memory::forget_if_large() {
    constexpr size_t most_cells = (size_t{1} << 30) / sizeof(Cell);
    if (cell_count_ < most_cells)
        return;
    add_to_footprint();
    footprint_.can_repeat = false;
    footprint_.read.clear();
    global_pages_.clear();
    recent_pages_ = {};
    cell_count_ = 0;
}

Space Memory::resolve(Space space, u64& address, unsigned lane) {
    const auto named = static_cast<Space>(address >> window_shift);
    // The module's own `.global` variables lie with its constants.
    if (named >= Space::generic || (space == Space::global && named != Space::constant))
        fail_outside(Space::global, address, lane);
    address -= window(named);
    return named;
}

Memory::Page& Memory::find_global_page(u64 address, unsigned bytes, unsigned lane) {
    if (const auto known = global_pages_.find(address / page_bytes); known != global_pages_.end())
        return known->second;
    char* const accessed = reinterpret_cast<char*>(address);
    const sim::Allocation* allocation = sim::find_allocation(accessed);
    if (!allocation || !allocation->holds(accessed, bytes))
        fail_outside(Space::global, address, lane);
    if (&allocation->context != &sim::running_context())
        throw Fault{CUDA_ERROR_ILLEGAL_ADDRESS, "an access to another GPU's memory", lane};
    Page& page = global_pages_[address / page_bytes];
    page.data = accessed - address % page_bytes;
    page.begin = std::max(allocation->data(), page.data) - page.data;
    page.end = std::min<u64>(allocation->data() + allocation->size - page.data, page_bytes);
    sim::touch_range(page.data + page.begin, page.end - page.begin);
    return page;
}

char* Memory::locate_untracked(Space space, u64 address, unsigned bytes, Access access,
                               const Warp& warp, unsigned lane) {
    std::string& read_only = space == Space::parameter ? parameters_ : constants_;
    const size_t size = space == Space::local ? local_bytes_ : read_only.size();
    if (address > size || bytes > size - address)
        fail_outside(space, address, lane);
    if (space == Space::local)
        return warp.local + lane * local_bytes_ + address;
    if (access == Access::write || access == Access::atomic)
        throw Fault{CUDA_ERROR_ILLEGAL_ADDRESS,
                    "a write to a parameter or a module's variable is not simulated", lane};
    return read_only.data() + address;
}

void Memory::split_cells(Page& page, unsigned bytes) {
    const unsigned shift = __builtin_ctz(bytes), halvings = page.cell_shift - shift;
    std::vector<Cell> cells(page_bytes / bytes);
    for (size_t k = 0; k < cells.size(); ++k)
        cells[k] = page.cells[k >> halvings];
    cell_count_ += cells.size() - page.cells.size();
    page.cells = std::move(cells);
    page.cell_shift = shift;
}

void Memory::fail_outside(Space space, u64 address, unsigned lane) {
    const char* const names[] = {"", "shared", "local", "parameter", "constant"};
    throw Fault{
        CUDA_ERROR_ILLEGAL_ADDRESS,
        space == Space::global
            ? "an access to " + sim::describe_address(reinterpret_cast<void*>(address))
            : text("an access past an array in ", names[static_cast<int>(space)], " memory"),
        lane};
}

} // namespace ptx
