#include "ptx/races.h"

#include "core/call.h"

using sim::text;

namespace ptx {

void Races::fail(const std::string& reason, unsigned lane) {
    throw Fault{CUDA_ERROR_LAUNCH_FAILED, reason, lane};
}

void Races::fail_race(bool reads, const char* did, Stamp earlier, bool is_shared,
                      unsigned lane) const {
    const std::string other = earlier.time < block_start_ ? "another block"
                              : earlier.by_several_lanes || earlier.by_several_warps
                                  ? "other threads"
                                  : text("thread ", u64{earlier.thread});
    fail(text("a race: a ", reads ? "read" : "write", " of ", is_shared ? "shared" : "global",
              " memory that ", other, ' ', did),
         lane);
}

} // namespace ptx
