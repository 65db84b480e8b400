#pragma once

#include "codegen/fused_kernel.hpp"
#include "runtime/program.hpp"

namespace ov::nvidia_gpu {

/// The kernel that is generated for a step.
class GeneratedKernel {
public:
    using Generator = std::function<FusedKernel(const Step&, bool index_in_64_bits)>;

    /// Unless it is compiled `ahead`, that happens when it is first needed.
    GeneratedKernel(Program& program, Step step, Generator generator, bool ahead = true);

    Work bind(Binder& binder) const;
    /// The one that was compiled ahead.
    const Kernel& compiled() const { return *variants_[always_64_bits_]->kernel; }
    const FusedKernel& generated() const { return variants_[always_64_bits_]->generated; }
    Grid grid() const {
        return {generated().blocks, generated().source.threads, generated().passes};
    }

private:
    struct Variant {
        FusedKernel generated;
        const Kernel* kernel;
        /// For each number that is among the `DeviceScalars`.
        std::vector<size_t> table_positions = {};
    };

    void add_variant(bool index_in_64_bits) const;

    Program& program_;
    const Step step_;
    const Generator generator_;
    const std::vector<Expr> ranges_;
    const bool always_64_bits_, ahead_;
    /// With 32-bit indices, and for when a dynamic tensor outgrows those.
    mutable std::optional<Variant> variants_[2];
};

/// One for each schedule of a step. Those that are not compiled `ahead` are when first needed.
Candidates generated(Program& program, const Step& step, bool ahead = true);

} // namespace ov::nvidia_gpu
