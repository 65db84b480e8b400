// Row-major matrix products on OpenBLAS.
#pragma once

#include <cstdint>

namespace sim {

template <class Real> struct Operand {
    const Real* data;
    int64_t row_stride;
    bool transposed;
};

// c[m, n] = op(a)[m, k] * op(b)[k, n], for float and double.
template <class Real>
void gemm(int64_t m, int64_t n, int64_t k, Operand<Real> a, Operand<Real> b, Real* c,
          int64_t c_row_stride);

} // namespace sim
