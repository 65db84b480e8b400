// A matmul's descriptors, checked against the manual.
#pragma once

#include "cublaslt/descriptors.h"
#include "numerics/matmul.h"

namespace sim::lt {

struct Problem {
    Operation operation;
    Layout a, b, c, d;

    Problem(cublasLtHandle_t library, cublasLtMatmulDesc_t operation, cublasLtMatrixLayout_t a,
            cublasLtMatrixLayout_t b, cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d);

    bool has_bias() const { return operation.epilogue & CUBLASLT_EPILOGUE_BIAS; }
    // False where the combination is in the manual, but this card has no kernel for it.
    bool has_kernels() const;
    // Equal for problems that one algorithm is sure to serve.
    uint64_t fingerprint() const;
    Matmul arithmetic(const void* alpha, const void* beta) const;

private:
    void check_types() const;
    void check_shapes() const;
};

} // namespace sim::lt
