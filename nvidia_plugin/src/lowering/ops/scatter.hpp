// Writing at positions that a tensor holds.
#pragma once

#include "lowering/builders/ordering.hpp"

namespace ov::nvidia_gpu {

/// How updates combine with what is there, by OpenVINO's name for it.
struct Combination {
    std::string reduction = "none";
    /// Whether the data takes part where it is updated.
    bool with_initial = true;
};

/// Applies the updates in order to the slices of `data` along `axis` that `targets` names. The
/// updates have the targets' axes in place of that one. A target out of range does nothing.
Value scatter(Value data, size_t axis, Value targets, Value updates, const Combination& how = {});

} // namespace ov::nvidia_gpu
