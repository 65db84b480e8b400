// What running kernels have passed to cudaGraphSetConditional, until their stream takes it.
#pragma once

#include "core/controls.h"

#include <cstdint>
#include <vector>

namespace sim {

struct SetConditions : std::vector<std::pair<uint64_t, uint32_t>> {};

inline SetConditions& set_conditions() { return immortal<SetConditions>(); }

} // namespace sim
