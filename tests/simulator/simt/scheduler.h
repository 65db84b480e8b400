// Runs a kernel's threads, one block at a time, in an order that follows the seed.
//
// A fiber runs one thread after another in a plain loop. Only when a thread must wait for others
// does it keep that fiber, and the loop goes on in a new one.
#pragma once

#include "device/abi.h"

#include <ostream>
#include <string>
#include <vector>

namespace simt {

constexpr unsigned warp_size = 32;

void launch(const Kernel& kernel, Index grid, Index block,
            const std::vector<std::string>& arguments);

// Forgets the launch after a fault. Returns which thread was running, for the message.
std::string abandon_launch();

// What one lane shows to its warp.
union Slot {
    unsigned long long bits;
    float fragments[12];
};

// Waits until the whole warp has called this for the same `instruction`. Returns all 32 slots.
const Slot* exchange_in_warp(const char* instruction, const Slot& mine);

unsigned current_lane();

inline std::ostream& operator<<(std::ostream& out, Index index) {
    return out << '(' << index.x << ", " << index.y << ", " << index.z << ')';
}

} // namespace simt
