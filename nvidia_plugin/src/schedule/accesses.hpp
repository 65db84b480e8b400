// Where a step's reads lie in memory, as far as that decides its schedule.
#pragma once

#include "schedule/fusion.hpp"

namespace ov::nvidia_gpu {

/// A tensor in memory, and the position of the element that is read.
struct Access {
    Value tensor;
    Expr position;
};

/// Measures positions at typical shapes. That works for coordinates of any form, and a wrong guess
/// costs only speed.
class AccessProbe {
public:
    /// The indices are those of `space`. Small tensors stay in the cache, and do not count.
    AccessProbe(const Step& step, Dims space);

    /// What computing `v` reads, short of the row's reductions.
    std::vector<Access> of(Value v, const Coordinates& at) const;
    int64_t stride(const Access& access, size_t axis);
    /// Whether it passes through its tensor in the order of these axes.
    bool is_in_order(const Access& access, const Axes& axes);
    int64_t typical(const Expr& e) { return evaluate_(e); }

private:
    int64_t position(const Access& access, const Coordinates& at);

    const Step& step_;
    const Dims space_;
    Evaluator evaluate_;
};

} // namespace ov::nvidia_gpu
