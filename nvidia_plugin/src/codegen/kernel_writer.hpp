// Gathers the sections of a generated kernel, and the parameters that they need.
#pragma once

#include "codegen/emitter.hpp"
#include "codegen/fused_kernel.hpp"

namespace ov::nvidia_gpu {

class KernelWriter {
public:
    /// The kernel only reads the inputs of `step`, and writes any other tensor.
    KernelWriter(const Step& step, const Storage& storage, const DeviceScalars& scalars,
                 bool index_in_64_bits);

    /// The statements that `emit` writes, in a scope that declares the names which they use.
    std::string section(const Step& step, int width, const std::function<void(Emitter&)>& emit);
    /// These give what stands for a parameter in the source.
    std::string tensor(Value v) { return text("tensor", intern(kernel_.buffers, v)); }
    std::string number(const Expr& value);
    /// `source` lacks its parameters.
    FusedKernel finish(KernelSource source, const Expr& blocks);

private:
    std::string argument(const Expr& value, bool on_device);

    const Step& step_;
    const Storage& storage_;
    const DeviceScalars& scalars_;
    const int index_bits_;
    FusedKernel kernel_{};
};

/// How the threads of a team walk along a row of a step's reductions.
struct RowWalk {
    int team;
    /// The root's coordinates, and within `over_row`, those along the row.
    Coordinates row_at, along;
    std::function<void(const std::function<void()>&)> over_row;
    /// The condition under which a thread is not repeating another's pack.
    std::string own_pack;

    /// `at` with the coordinates along the row on these axes.
    Coordinates within(Coordinates at, const Axes& axes) const;
    /// Afterwards, each thread knows each reduction's result.
    void reduce(Emitter& emitter, const Step& step) const;
};

/// Computes all of them, and then stores them under the guard.
void store_all(Emitter& emitter, const Values& outputs, const Coordinates& at,
               const std::string& guard = "");

} // namespace ov::nvidia_gpu
