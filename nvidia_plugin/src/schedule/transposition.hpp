// The schedule of a pointwise step whose operands lie in another order than its result.
#pragma once

#include "schedule/schedule.hpp"

namespace ov::nvidia_gpu {

/// Nothing where the orders agree, or the tensor is too small to gain. A pack has up to `widest`.
std::optional<Schedule> tiles_for(const Step& step, const Storage& storage, const Gpu& gpu,
                                  int widest);

} // namespace ov::nvidia_gpu
