#include "ptx/profile.h"

#include <algorithm>
#include <set>

namespace ptx {

constexpr u64 sector_bytes = 32, banks = 32, bank_bytes = 4;

void Profile::end_instruction() {
    if (!global_.empty())
        count_sectors();
    if (!shared_.empty())
        count_conflicts();
    global_.clear();
    shared_.clear();
}

// An access is aligned to its size, so it lies in one sector.
void Profile::count_sectors() {
    std::set<u64> addresses, sectors;
    for (const LaneAccess& access : global_) {
        addresses.insert(access.address);
        sectors.insert(access.address / sector_bytes);
    }
    ++requests_;
    sectors_ += sectors.size();
    requested_bytes_ += addresses.size() * global_[0].bytes;
    distinct_sectors_.insert(sectors.begin(), sectors.end());
}

// A warp is served in phases of as many lanes as fill the banks once. A phase takes a further turn
// for each further word that its busiest bank must give.
void Profile::count_conflicts() {
    const unsigned lanes = banks * bank_bytes / std::max<u64>(shared_[0].bytes, bank_bytes);
    std::map<unsigned, std::set<u64>> words_by_phase;
    for (const LaneAccess& access : shared_)
        for (u64 byte = 0; byte < access.bytes; byte += bank_bytes)
            words_by_phase[access.lane / lanes].insert((access.address + byte) / bank_bytes);
    for (const auto& [phase, words] : words_by_phase) {
        u64 load[banks] = {};
        for (const u64 word : words)
            ++load[word % banks];
        bank_conflicts_ += *std::max_element(load, load + banks) - 1;
    }
}

std::ostream& operator<<(std::ostream& out, const Profile& profile) {
    return out << R"("requests":)" << profile.requests_ << R"(,"sectors":)" << profile.sectors_
               << R"(,"requested_bytes":)" << profile.requested_bytes_ << R"(,"least_bytes":)"
               << profile.distinct_sectors_.size() * sector_bytes << R"(,"bank_conflicts":)"
               << profile.bank_conflicts_;
}

} // namespace ptx
