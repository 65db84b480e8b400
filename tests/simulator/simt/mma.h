// mma.sync.aligned.row.col with f32 accumulators: m16n8k16 for f16 and bf16, m16n8k8 for tf32.
#pragma once

#include "device/abi.h"

namespace simt {

// Reads the WRONG_MMA switch, once for a launch.
void prepare_mma();

void mma(MmaType type, float* c, const unsigned* a, const unsigned* b);

} // namespace simt
