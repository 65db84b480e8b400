#pragma once

#include "codegen/fused_kernel.hpp"
#include "runtime/program.hpp"

namespace ov::nvidia_gpu {

/// Launches the kernel generated for a step.
class FusedOperation : public Operation {
public:
    FusedOperation(Program& program, const Step& step);

    Launch bind(Binder& binder) const override;
    std::string implementation() const override { return "generated"; }

private:
    struct Variant {
        FusedKernel generated;
        const Kernel* kernel;
        /// For each number that is live.
        std::vector<size_t> table_positions;
    };

    Variant make_variant(bool index_in_64_bits) const;
    const Variant& variant_for(Evaluator& evaluate) const;

    Program& program_;
    const Step step_;
    const std::vector<Expr> ranges_;
    const bool always_64_bits_;
    const Variant usual_;
    /// Compiled if a dynamic tensor ever outgrows 32-bit indices.
    mutable std::optional<Variant> wide_;
};

/// Binds a generated kernel in place of a matmul or convolution that its library turns down.
Launch bind_plain_form(Program& program, const Step& step, Binder& binder);

} // namespace ov::nvidia_gpu
