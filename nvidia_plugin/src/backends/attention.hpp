// The host's side of the attention kernels.
#pragma once

#include "kernels/attention/arguments.cuh"
#include "runtime/program.hpp"

namespace ov::nvidia_gpu {

/// The kernels for one type, head size and kind of mask, which layers share.
struct AttentionKernels {
    const Kernel* plain = nullptr;
    /// Null where tensor cores cannot be used, or disagreed with the plain kernel.
    const Kernel* tensor = nullptr;
    bool compared = false;
};

class AttentionOperation : public Operation {
public:
    using Shared = std::map<std::string, std::shared_ptr<AttentionKernels>>;

    AttentionOperation(Program& program, Value node, bool may_use_tensor_cores, Shared& shared);

    void prepare(Stream& stream, Log& log) override;
    Launch bind(Binder& binder) const override;
    std::string implementation() const override;

private:
    struct Operand {
        Value base;
        Expr offset;
        std::vector<Expr> strides;
        size_t element_size;
    };

    bool twins_agree(Stream& stream) const;

    Value node_;
    Type type_;
    /// Query, key, value, and the mask if there is one.
    std::vector<Operand> operands_;
    std::shared_ptr<AttentionKernels> kernels_;
    /// For a few queries. Null where there are always more.
    const Kernel* decode_ = nullptr;
    std::optional<size_t> live_position_;
};

} // namespace ov::nvidia_gpu
