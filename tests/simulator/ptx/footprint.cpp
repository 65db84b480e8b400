#include "ptx/footprint.h"

#include "core/controls.h"
#include "driver/allocation.h"

#include <cstring>

namespace ptx {
namespace {

constexpr size_t most_bytes = 256 << 20;

struct Earlier {
    Footprint footprint;
    size_t hash_of_reads;
    std::string written;
};

struct History {
    std::map<std::string, Earlier> launches;
    size_t bytes = 0;
};

std::string_view view_of(const Range& range) {
    return {reinterpret_cast<const char*>(range.address), range.bytes};
}

size_t hash_of(const std::vector<Range>& ranges) {
    size_t hash = 0;
    for (const Range& range : ranges)
        hash = hash * 0x9e3779b97f4a7c15 + std::hash<std::string_view>{}(view_of(range));
    return hash;
}

bool open(const std::vector<Range>& ranges) {
    return std::all_of(ranges.begin(), ranges.end(), [](const Range& range) {
        return sim::open_for_device(view_of(range).data(), range.bytes);
    });
}

} // namespace

void remember(const std::string& key, const Footprint& footprint) {
    if (!footprint.can_repeat || footprint.counts.distinct_bytes > most_bytes)
        return;
    History& history = sim::immortal<History>();
    if (history.bytes > most_bytes)
        history = {};
    Earlier& earlier = history.launches[key] = {footprint, hash_of(footprint.read), ""};
    for (const Range& range : footprint.written)
        earlier.written += view_of(range);
    history.bytes += 1024 + earlier.written.size() + 48 * footprint.read_early.size() +
                     (footprint.read.size() + footprint.written.size()) * sizeof(Range);
}

void forget(const std::string& start) {
    auto& launches = sim::immortal<History>().launches;
    for (auto entry = launches.lower_bound(start);
         entry != launches.end() && entry->first.rfind(start, 0) == 0;)
        entry = launches.erase(entry);
}

const Footprint* repeat(const std::string& key) {
    const auto& launches = sim::immortal<History>().launches;
    const auto found = launches.find(key);
    if (found == launches.end())
        return nullptr;
    const auto& [footprint, hash_of_reads, written] = found->second;
    if (!open(footprint.read) || !open(footprint.written) ||
        hash_of(footprint.read) != hash_of_reads)
        return nullptr;
    const char* next = written.data();
    for (const Range& range : footprint.written) {
        std::memcpy(reinterpret_cast<char*>(range.address), next, range.bytes);
        next += range.bytes;
    }
    return &footprint;
}

} // namespace ptx
