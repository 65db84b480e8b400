// The arithmetic of cublasLtMatmul: D = activation(alpha * op(A) * op(B) + beta * C + bias).
#pragma once

#include "numerics/elements.h"

namespace sim {

struct Matmul {
    enum class Activation { none, relu, gelu };

    // Each has the shape [batch, columns, rows]. The bias is broadcast to that of D.
    StridedArray a, b, c, d, bias;
    bool transposes_a, transposes_b;
    double alpha, beta;
    Activation activation;
    // Whether the product is rounded to D's type before the epilogue.
    bool reduces_in_output_type;

    // `bias_data` may be null, and `c_data` is not read if beta is 0.
    void run(const void* a_data, const void* b_data, const void* c_data, const void* bias_data,
             void* d_data) const;
};

} // namespace sim
