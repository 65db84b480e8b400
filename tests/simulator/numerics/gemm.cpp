#include "numerics/gemm.h"

#include <cblas.h>
#include <type_traits>

namespace sim {

template <class Real>
void gemm(int64_t m, int64_t n, int64_t k, Operand<Real> a, Operand<Real> b, Real* c,
          int64_t c_row_stride) {
    // One thread, so that results do not depend on the machine's number of cores.
    scipy_openblas_set_num_threads(1);
    const auto call = [&](auto routine) {
        routine(CblasRowMajor, a.transposed ? CblasTrans : CblasNoTrans,
                b.transposed ? CblasTrans : CblasNoTrans, m, n, k, 1, a.data, a.row_stride, b.data,
                b.row_stride, 0, c, c_row_stride);
    };
    if constexpr (std::is_same_v<Real, float>)
        call(scipy_cblas_sgemm);
    else
        call(scipy_cblas_dgemm);
}

template void gemm(int64_t, int64_t, int64_t, Operand<float>, Operand<float>, float*, int64_t);
template void gemm(int64_t, int64_t, int64_t, Operand<double>, Operand<double>, double*, int64_t);

} // namespace sim
