// The passes over a row that its reductions need when several blocks share it.
#pragma once

#include "schedule/fusion.hpp"

namespace ov::nvidia_gpu {

/// A reduction, and perhaps one that depends on it. A block computes that from its own chunk's
/// result of the first, and the difference is made up when the chunks are merged.
struct Stage {
    enum Kind {
        Alone,
        /// max(x), and the sum of exp(x - max).
        Softmax,
        /// sum(x), and the sum of (x - mean)².
        Variance
    } kind;
    Values reductions;
};

std::vector<Stage> stages_of(const Step& step);

} // namespace ov::nvidia_gpu
