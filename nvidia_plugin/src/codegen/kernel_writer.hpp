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
    /// The kernel is launched so often, and gets `char* workspace` and `i64 pass`.
    void run_in_passes(const Expr& passes, const Expr& workspace_bytes);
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

/// Computes all of them, and then stores them under the guard.
void store_all(Emitter& emitter, const Values& outputs, const Coordinates& at,
               const std::string& guard = "");

} // namespace ov::nvidia_gpu
