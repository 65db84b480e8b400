#include "cublaslt/problem.h"

#include <algorithm>

namespace sim::lt {
namespace {

constexpr auto invalid = CUBLAS_STATUS_INVALID_VALUE;
constexpr auto unsupported = CUBLAS_STATUS_NOT_SUPPORTED;

struct Types {
    cublasComputeType_t compute;
    cudaDataType scale, inputs, outputs;
};

// The real floating-point rows, with sums of at least 32 bits, of cublasLtMatmul's table of types.
constexpr Types listed_types[] = {
    {CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_16F, CUDA_R_16F},
    {CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_16F, CUDA_R_32F},
    {CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_16BF, CUDA_R_16BF},
    {CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_16BF, CUDA_R_32F},
    {CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_32F, CUDA_R_32F},
    {CUBLAS_COMPUTE_32F_FAST_TF32, CUDA_R_32F, CUDA_R_32F, CUDA_R_32F},
    {CUBLAS_COMPUTE_64F, CUDA_R_64F, CUDA_R_64F, CUDA_R_64F},
};

Element element_of(cudaDataType type) {
    return type == CUDA_R_16F    ? Element::f16
           : type == CUDA_R_16BF ? Element::bf16
           : type == CUDA_R_32F  ? Element::f32
                                 : Element::f64;
}

StridedArray array_of(const Layout& layout) {
    return {element_of(layout.type),
            {layout.batch_count, layout.columns, layout.rows},
            {layout.batch_stride, layout.leading_dimension, 1}};
}

// Batches may follow each other, or interleave within the leading dimension.
bool batches_are_apart(const Layout& d) {
    const int64_t matrix_span = (d.columns - 1) * d.leading_dimension + d.rows;
    const int64_t interleaved_span = (d.batch_count - 1) * d.batch_stride + d.rows;
    return d.batch_count == 1 || d.batch_stride >= matrix_span ||
           (d.batch_stride >= d.rows && interleaved_span <= d.leading_dimension);
}

} // namespace

Problem::Problem(cublasLtHandle_t library, cublasLtMatmulDesc_t operation, cublasLtMatrixLayout_t a,
                 cublasLtMatrixLayout_t b, cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d)
    : operation(Operations::get(operation)), a(Layouts::get(a)), b(Layouts::get(b)),
      c(Layouts::get(c)), d(Layouts::get(d)) {
    require_owner(Libraries::get(library).context, "the cuBLASLt handle");
    check_types();
    check_shapes();
}

void Problem::check_types() const {
    const auto matches = [&](const Types& row) {
        return row.compute == operation.compute_type && row.scale == operation.scale_type &&
               row.inputs == a.type && row.inputs == b.type && row.outputs == c.type &&
               row.outputs == d.type;
    };
    require(std::any_of(std::begin(listed_types), std::end(listed_types), matches), unsupported,
            "the manual does not list compute type ", operation.compute_type, " and scale type ",
            operation.scale_type, " with data types ", a.type, ", ", b.type, ", ", c.type, ", ",
            d.type);
    const uint32_t activation = operation.epilogue & ~CUBLASLT_EPILOGUE_BIAS;
    require(operation.epilogue == CUBLASLT_EPILOGUE_DEFAULT ||
                operation.epilogue == CUBLASLT_EPILOGUE_BIAS ||
                activation == CUBLASLT_EPILOGUE_RELU || activation == CUBLASLT_EPILOGUE_GELU,
            unsupported, "epilogue ", operation.epilogue, " is not simulated");
}

void Problem::check_shapes() const {
    for (const Layout& layout : {a, b, c, d}) {
        require(layout.rows > 0 && layout.columns > 0 && layout.batch_count > 0, invalid,
                "a matrix is empty");
        require(layout.leading_dimension >= layout.rows, invalid, "a leading dimension of ",
                layout.leading_dimension, " is less than the ", layout.rows, " rows");
        require(std::max(layout.leading_dimension, layout.columns) <= INT32_MAX, unsupported,
                "a dimension is past 2^31");
        // The manual states no limit, but some kernels put the batch on the grid's last axis.
        require(layout.batch_count <= 65535, unsupported, "a batch is past 65,535");
        require(layout.batch_count == d.batch_count && layout.batch_stride >= 0, invalid,
                "the batch counts differ, or a batch stride is negative");
    }
    for (const int32_t transform : {operation.transform_a, operation.transform_b})
        require(transform == CUBLAS_OP_N || transform == CUBLAS_OP_T, invalid, "unknown transform");
    const auto transformed = [](const Layout& layout, bool transposed) {
        return transposed ? std::pair(layout.columns, layout.rows)
                          : std::pair(layout.rows, layout.columns);
    };
    const auto [m, k] = transformed(a, operation.transform_a);
    const auto [b_rows, n] = transformed(b, operation.transform_b);
    require(k == b_rows && d.rows == m && d.columns == n && c.rows == m && c.columns == n, invalid,
            "op(A) is ", m, 'x', k, ", op(B) is ", b_rows, 'x', n, ", C is ", c.rows, 'x',
            c.columns, " and D is ", d.rows, 'x', d.columns);
    require(batches_are_apart(d), invalid, "the batches of D overlap");
}

bool Problem::has_kernels() const { return a.type != CUDA_R_16BF || card().architecture >= 80; }

uint64_t Problem::fingerprint() const {
    std::string fields = text(operation.compute_type, ' ', operation.transform_a, ' ',
                              operation.transform_b, ' ', operation.epilogue);
    for (const Layout& layout : {a, b, c, d})
        fields += text(' ', layout.type, ' ', layout.rows, ' ', layout.columns, ' ',
                       layout.leading_dimension, ' ', layout.batch_count, ' ', layout.batch_stride);
    return std::hash<std::string>{}(fields);
}

Matmul Problem::arithmetic(const void* alpha, const void* beta) const {
    require(alpha && beta, invalid, "alpha or beta is null");
    const auto scalar = [&](const void* value) -> double {
        return operation.scale_type == CUDA_R_64F ? *static_cast<const double*>(value)
                                                  : *static_cast<const float*>(value);
    };
    Matmul matmul{array_of(a),
                  array_of(b),
                  array_of(c),
                  array_of(d),
                  {element_of(d.type), array_of(d).shape, {0, 0, 1}},
                  operation.transform_a == CUBLAS_OP_T,
                  operation.transform_b == CUBLAS_OP_T,
                  scalar(alpha),
                  scalar(beta),
                  Matmul::Activation::none,
                  false};
    if (operation.epilogue & CUBLASLT_EPILOGUE_RELU)
        matmul.activation = Matmul::Activation::relu;
    if (operation.epilogue & CUBLASLT_EPILOGUE_GELU)
        matmul.activation = Matmul::Activation::gelu;
    if (operation.compute_type == CUBLAS_COMPUTE_32F_FAST_TF32 && card().architecture >= 80)
        matmul.a.element = matmul.b.element = Element::tf32;
    return matmul;
}

} // namespace sim::lt
