#include "schedule/memory_plan.hpp"

#include <algorithm>
#include <numeric>

namespace ov::nvidia_gpu {

MemoryPlanner::MemoryPlanner(const std::vector<Lifetime>& lifetimes)
    : alive_with_(lifetimes.size()) {
    for (size_t a = 0; a < lifetimes.size(); ++a)
        for (size_t b = a + 1; b < lifetimes.size() && lifetimes[b].first <= lifetimes[a].last;
             ++b) {
            alive_with_[a].push_back(b);
            alive_with_[b].push_back(a);
        }
}

Placement MemoryPlanner::place(const std::vector<size_t>& sizes) const {
    // The largest first, each in the lowest gap that its placed neighbours leave.
    std::vector<size_t> order(sizes.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(),
                     [&](size_t a, size_t b) { return sizes[a] > sizes[b]; });
    constexpr size_t unplaced = -1;
    Placement placement{std::vector<size_t>(sizes.size(), unplaced)};
    std::vector<std::pair<size_t, size_t>> taken;
    for (size_t tensor : order) {
        taken.clear();
        for (size_t other : alive_with_[tensor])
            if (const size_t start = placement.offsets[other]; start != unplaced)
                taken.emplace_back(start, start + aligned(sizes[other]));
        std::sort(taken.begin(), taken.end());
        size_t offset = 0;
        for (const auto& [start, end] : taken) {
            if (offset + sizes[tensor] <= start)
                break;
            offset = std::max(offset, end);
        }
        placement.offsets[tensor] = offset;
        placement.bytes = std::max(placement.bytes, offset + aligned(sizes[tensor]));
    }
    return placement;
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
