#pragma once

#include "backends/library.hpp"
#include "ir/strided.hpp"

namespace ov::nvidia_gpu {

/// A `MatMul` through cuBLASLt.
class MatMulOperation : public LibraryOperation {
public:
    using LibraryOperation::LibraryOperation;

private:
    const char* library() const override { return "cublaslt"; }
    std::vector<Call> calls(Binder& binder) const override;

    const bool shared_weights_ = node_.input(1).rank() == 2;
    const Matrices data_ = as_matrices(node_.input(0), shared_weights_).value();
    const Matrices weights_ = as_matrices(node_.input(1), shared_weights_).value();
};

} // namespace ov::nvidia_gpu
