#include "schedule/memory_plan.hpp"

#include <algorithm>
#include <numeric>

namespace ov::nvidia_gpu {
namespace {

constexpr size_t unplaced = -1;

/// The start of the lowest gap that the placed ones among `neighbours` leave for so many bytes.
size_t fit(Placement& placement, const std::vector<size_t>& sizes,
           const std::vector<size_t>& neighbours, size_t bytes) {
    std::vector<std::pair<size_t, size_t>> taken;
    for (size_t other : neighbours)
        if (const size_t start = placement.offsets[other]; start != unplaced)
            taken.emplace_back(start, start + aligned(sizes[other]));
    std::sort(taken.begin(), taken.end());
    size_t offset = 0;
    for (const auto& [start, end] : taken) {
        if (offset + bytes <= start)
            break;
        offset = std::max(offset, end);
    }
    placement.bytes = std::max(placement.bytes, offset + aligned(bytes));
    return offset;
}

} // namespace

MemoryPlanner::MemoryPlanner(std::vector<Lifetime> lifetimes)
    : lifetimes_(std::move(lifetimes)), alive_with_(lifetimes_.size()) {
    for (size_t a = 0; a < lifetimes_.size(); ++a)
        for (size_t b = a + 1; b < lifetimes_.size() && lifetimes_[b].first <= lifetimes_[a].last;
             ++b) {
            alive_with_[a].push_back(b);
            alive_with_[b].push_back(a);
        }
}

Placement MemoryPlanner::place(const std::vector<size_t>& sizes) const {
    std::vector<size_t> largest_first(sizes.size());
    std::iota(largest_first.begin(), largest_first.end(), 0);
    std::stable_sort(largest_first.begin(), largest_first.end(),
                     [&](size_t a, size_t b) { return sizes[a] > sizes[b]; });
    Placement placement{std::vector<size_t>(sizes.size(), unplaced)};
    for (size_t tensor : largest_first)
        placement.offsets[tensor] = fit(placement, sizes, alive_with_[tensor], sizes[tensor]);
    return placement;
}

size_t MemoryPlanner::add_workspace(Placement& placement, const std::vector<size_t>& sizes,
                                    size_t step, size_t bytes) const {
    std::vector<size_t> alive;
    for (size_t k = 0; bytes != 0 && k < lifetimes_.size() && lifetimes_[k].first <= step; ++k)
        if (lifetimes_[k].last >= step)
            alive.push_back(k);
    return fit(placement, sizes, alive, bytes);
}

Placement place_in_sequence(const std::vector<size_t>& sizes) {
    Placement placement;
    for (size_t size : sizes) {
        placement.offsets.push_back(placement.bytes);
        placement.bytes += aligned(size);
    }
    return placement;
}

} // namespace ov::nvidia_gpu
