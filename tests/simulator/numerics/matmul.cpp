#include "numerics/matmul.h"

#include "numerics/gemm.h"

#include <cmath>

namespace sim {
namespace {

template <class Real> Real activate(Matmul::Activation activation, Real x) {
    if (activation == Matmul::Activation::relu)
        return x > 0 ? x : 0; // The manual promises no NaN here, so the stand-in drops it.
    if (activation == Matmul::Activation::gelu)
        return x / 2 * (1 + std::tanh(Real(0.7978845608028654) * (x + Real(0.044715) * x * x * x)));
    return x;
}

// Column-major D = op(A) * op(B) is row-major D' = op(B)' * op(A)'.
template <class Real>
std::vector<Real> product(const Matmul& matmul, const void* a_data, const void* b_data) {
    const auto a = matmul.a.read<Real>(a_data), b = matmul.b.read<Real>(b_data);
    const int64_t batches = matmul.d.shape[0], n = matmul.d.shape[1], m = matmul.d.shape[2];
    const int64_t k = matmul.a.shape[matmul.transposes_a ? 2 : 1];
    std::vector<Real> result(matmul.d.count());
    for (int64_t batch = 0; batch < batches; ++batch)
        gemm<Real>(n, m, k, {&b[batch * k * n], matmul.b.shape[2], matmul.transposes_b},
                   {&a[batch * m * k], matmul.a.shape[2], matmul.transposes_a},
                   &result[batch * m * n], m);
    return result;
}

template <class Real>
void finish(const Matmul& matmul, std::vector<Real> values, const void* c_data,
            const void* bias_data, void* d_data) {
    const auto c = matmul.beta != 0 ? matmul.c.read<Real>(c_data) : std::vector<Real>();
    const auto bias = bias_data ? matmul.bias.read<Real>(bias_data) : std::vector<Real>();
    for (size_t i = 0; i < values.size(); ++i) {
        Real value = Real(matmul.alpha) * values[i];
        if (!c.empty())
            value += Real(matmul.beta) * c[i];
        if (!bias.empty())
            value += bias[i];
        values[i] = activate(matmul.activation, value);
    }
    matmul.d.write(d_data, values);
}

} // namespace

void Matmul::run(const void* a_data, const void* b_data, const void* c_data, const void* bias_data,
                 void* d_data) const {
    if (d.element == Element::f64)
        return finish(*this, product<double>(*this, a_data, b_data), c_data, bias_data, d_data);
    std::vector<float> values = product<float>(*this, a_data, b_data);
    if (reduces_in_output_type)
        round_to(d.element, values);
    finish(*this, std::move(values), c_data, bias_data, d_data);
}

} // namespace sim
