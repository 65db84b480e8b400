// What a launch asks of memory, counted as the CUDA Best Practices Guide describes it.
#pragma once

#include "ptx/kernel.h"

#include <ostream>
#include <unordered_set>

namespace ptx {

class Profile {
public:
    void add(Space space, u64 address, unsigned bytes, unsigned lane) {
        (space == Space::shared ? shared_ : global_).push_back({address, bytes, lane});
    }
    // The accesses added since the last call are one instruction of one warp.
    void end_instruction();

    // As the members of a JSON object.
    friend std::ostream& operator<<(std::ostream& out, const Profile& profile);

private:
    struct LaneAccess {
        u64 address;
        unsigned bytes, lane;
    };

    void count_sectors();
    void count_conflicts();

    std::vector<LaneAccess> global_, shared_;
    u64 requests_ = 0, sectors_ = 0, requested_bytes_ = 0, bank_conflicts_ = 0;
    std::unordered_set<u64> distinct_sectors_;
};

} // namespace ptx
