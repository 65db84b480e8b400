#pragma once

#include "backends/custom_call.hpp"
#include "passes/packed_matmul.hpp"

namespace ov::nvidia_gpu {

/// A matmul on compressed weights whose number of rows decides between the kernel and cuBLASLt.
class PackedMatMulOperation : public RoutineOperation {
public:
    /// `library` computes `product`, which is the node's `unpacked_matmul`.
    PackedMatMulOperation(Program& program, Value node, Value product,
                          std::unique_ptr<Operation> library)
        : RoutineOperation(program, node), packed_(node), product_(product),
          library_(std::move(library)) {}

    Launch bind(Binder& binder) const override {
        if (binder.evaluate(few_rows_))
            return RoutineOperation::bind(binder);
        Binder redirected = binder;
        redirected.address = [&](Value v) { return binder.address(v == product_ ? packed_ : v); };
        return library_->bind(redirected);
    }

private:
    const Value packed_;
    const Value product_;
    const Expr few_rows_ = has_few_rows(packed_.dims());
    const std::unique_ptr<Operation> library_;
};

} // namespace ov::nvidia_gpu
