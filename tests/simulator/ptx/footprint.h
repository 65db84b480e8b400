// What a launch did to global memory. One that meets the same bytes again gives the same bytes, and
// has the same faults, so it need not be interpreted again.
#pragma once

#include "driver/clock.h"
#include "ptx/kernel.h"

#include <set>

namespace ptx {

struct Footprint {
    std::vector<Range> read, written;
    // The numbers of the pages that were read before griddepcontrol.wait, or as invariant.
    std::set<u64> read_early;
    bool writes_early = false, has_waited = false;
    sim::KernelCounts counts;
    // False if it wrote what it read, printed, or was too large to follow.
    bool can_repeat = true;
};

// `key` names a kernel with its configuration and parameters.
void remember(const std::string& key, const Footprint& footprint);
// Writes what the same launch wrote before, if it reads what that read. Otherwise gives null.
const Footprint* repeat(const std::string& key);
// All launches whose keys start so.
void forget(const std::string& start);

} // namespace ptx
