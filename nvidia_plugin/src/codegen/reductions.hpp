// The reductions that the threads of a team do together.
#pragma once

#include "codegen/kernel_writer.hpp"

namespace ov::nvidia_gpu {

/// One of a thread's places along a row.
struct RowPlace {
    Coordinates along;
    /// The condition under which the thread is not repeating another's place.
    std::string is_own;
    /// Whether the thread's elements lie along the row, so that all go into one total.
    bool is_pack;
};

/// Writes its argument's code for each of the thread's places.
using RowWalk = std::function<void(const std::function<void(const RowPlace&)>&)>;

/// Folds the thread's terms of the reduction at `at` into `total`.
void add_terms(Emitter& emitter, Value reduction, const Coordinates& at, const Register& total,
               const RowWalk& walk);
/// Afterwards, each thread of a row's team has the team's total.
void share_in_row(Emitter& emitter, Value reduction, const Register& total, int team);

/// For a schedule of `Rows` or `Columns`.
void emit_reductions(KernelWriter& writer, Emitter& emitter, const Step& step,
                     const Schedule& schedule);

} // namespace ov::nvidia_gpu
