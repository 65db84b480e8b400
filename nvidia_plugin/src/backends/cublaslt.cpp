// cuBLASLt is column-major. Our row-major result [M, N] is its D [N, M], so the weights are its A
// and the data are its B, and the bias has the length of D's columns as its epilogues need.
#include <cublasLt.h>

#include "backends/library.hpp"

#define CUBLAS_FUNCTION(name) NVIDIA_FUNCTION(cuda::cublas, name)
#define CUBLAS_CALL(name, ...) check(CUBLAS_FUNCTION(name)(__VA_ARGS__), #name)

namespace ov::nvidia_gpu {
namespace {

void check(cublasStatus_t status, const char* call) {
    if (status != CUBLAS_STATUS_SUCCESS)
        OPENVINO_THROW(call, " failed with ", CUBLAS_FUNCTION(cublasLtGetStatusName)(status));
}

struct Cublas {
    explicit Cublas(Stream&) {}

    const std::shared_ptr<cublasLtContext> handle = cuda::pooled<cublasLtContext>(
        [](cublasLtHandle_t* created) { CUBLAS_CALL(cublasLtCreate, created); });
};

/// A column-major matrix as it lies in memory.
struct Matrix {
    int64_t rows;
    int64_t columns;
    int64_t leading;
    int64_t batch_stride;
    bool transposed = false;
    uint32_t alignment = 256;
};

struct Problem {
    Type type;
    bool tf32;
    cublasLtEpilogue_t epilogue;
    bool has_residual;
    int64_t batch;
    Matrix a;
    Matrix b;
    Matrix d;

    ProblemKey key() const {
        ProblemKey key{0, int64_t(type.hash()), epilogue, has_residual, batch};
        for (const Matrix& m : {a, b, d})
            key.insert(key.end(),
                       {m.rows, m.columns, m.leading, m.batch_stride, m.transposed, m.alignment});
        return key;
    }
};

cublasLtEpilogue_t epilogue_for(const LibraryPart& part) {
    if (part.activation == Scalar::Relu)
        return part.bias ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_RELU;
    if (part.activation)
        return part.bias ? CUBLASLT_EPILOGUE_GELU_BIAS : CUBLASLT_EPILOGUE_GELU;
    return part.bias ? CUBLASLT_EPILOGUE_BIAS : CUBLASLT_EPILOGUE_DEFAULT;
}

class Descriptors {
public:
    Descriptors(const Problem& problem, std::shared_ptr<cublasLtContext> handle)
        : problem_(problem), handle_(std::move(handle)), a_(layout(problem.a)),
          b_(layout(problem.b)), d_(layout(problem.d)) {
        const bool doubles = problem.type == element::f64;
        const cublasComputeType_t compute = doubles        ? CUBLAS_COMPUTE_64F
                                            : problem.tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32
                                                           : CUBLAS_COMPUTE_32F;
        cublasLtMatmulDesc_t created;
        CUBLAS_CALL(cublasLtMatmulDescCreate, &created, compute, doubles ? CUDA_R_64F : CUDA_R_32F);
        operation_ = {created, CUBLAS_FUNCTION(cublasLtMatmulDescDestroy)};
        set(CUBLASLT_MATMUL_DESC_TRANSA, int32_t(problem.a.transposed ? CUBLAS_OP_T : CUBLAS_OP_N));
        set(CUBLASLT_MATMUL_DESC_TRANSB, int32_t(problem.b.transposed ? CUBLAS_OP_T : CUBLAS_OP_N));
        set(CUBLASLT_MATMUL_DESC_EPILOGUE, uint32_t(problem.epilogue));
    }

    std::vector<cublasLtMatmulHeuristicResult_t> algorithms(size_t most) {
        cublasLtMatmulPreference_t preference;
        CUBLAS_CALL(cublasLtMatmulPreferenceCreate, &preference);
        const cuda::Owned<cublasLtMatmulPreference_t> owner(
            preference, CUBLAS_FUNCTION(cublasLtMatmulPreferenceDestroy));
        const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t name, auto value) {
            CUBLAS_CALL(cublasLtMatmulPreferenceSetAttribute, preference, name, &value,
                        sizeof value);
        };
        // What the manual recommends from Hopper on.
        prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t{32} << 20);
        // The other schemes sum the parts of a split K in the result's type.
        prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
               uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
        prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, problem_.a.alignment);
        prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, problem_.b.alignment);
        prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, problem_.d.alignment);
        prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, problem_.d.alignment);
        // The heuristic reads the bias's alignment from its address, which is not known yet.
        set_bias(tensor_alignment);

        std::vector<cublasLtMatmulHeuristicResult_t> results(most);
        int found = 0;
        const cublasStatus_t status = CUBLAS_FUNCTION(cublasLtMatmulAlgoGetHeuristic)(
            handle_.get(), operation_.get(), a_.get(), b_.get(), d_.get(), d_.get(), preference,
            most, results.data(), &found);
        // Some releases call weights of one row or column invalid. A generated kernel suits those.
        const bool vector = std::min(problem_.a.rows, problem_.a.columns) == 1;
        if (status == CUBLAS_STATUS_NOT_SUPPORTED ||
            (status == CUBLAS_STATUS_INVALID_VALUE && vector))
            return {};
        check(status, "cublasLtMatmulAlgoGetHeuristic");
        results.resize(found);
        return results;
    }

    void run(const cublasLtMatmulHeuristicResult_t& choice, const std::vector<uint64_t>& at,
             Stream& stream) {
        const bool residual = problem_.has_residual;
        set_bias(at[LibraryPlan::Bias]);
        const cublasStatus_t status = CUBLAS_FUNCTION(cublasLtMatmul)(
            handle_.get(), operation_.get(), factor(problem_.type, true),
            pointer(at[LibraryPlan::Weights]), a_.get(), pointer(at[LibraryPlan::Data]), b_.get(),
            factor(problem_.type, residual),
            pointer(residual ? at[LibraryPlan::Residual] : at[LibraryPlan::Result]), d_.get(),
            pointer(at[LibraryPlan::Result]), d_.get(), &choice.algo,
            pointer(at[LibraryPlan::Workspace]), choice.workspaceSize, stream.get());
        if (status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_INVALID_VALUE ||
            status == CUBLAS_STATUS_ARCH_MISMATCH)
            throw Declined(std::string("cublasLtMatmul failed with ") +
                           CUBLAS_FUNCTION(cublasLtGetStatusName)(status));
        check(status, "cublasLtMatmul");
    }

private:
    cuda::Owned<cublasLtMatrixLayout_t> layout(const Matrix& m) const {
        cublasLtMatrixLayout_t created;
        CUBLAS_CALL(cublasLtMatrixLayoutCreate, &created, data_type(problem_.type), m.rows,
                    m.columns, m.leading);
        cuda::Owned<cublasLtMatrixLayout_t> owner(created,
                                                  CUBLAS_FUNCTION(cublasLtMatrixLayoutDestroy));
        if (const int32_t batch = problem_.batch; batch > 1) {
            CUBLAS_CALL(cublasLtMatrixLayoutSetAttribute, created,
                        CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch, sizeof batch);
            CUBLAS_CALL(cublasLtMatrixLayoutSetAttribute, created,
                        CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &m.batch_stride,
                        sizeof m.batch_stride);
        }
        return owner;
    }

    template <class T> void set(cublasLtMatmulDescAttributes_t name, T value) {
        CUBLAS_CALL(cublasLtMatmulDescSetAttribute, operation_.get(), name, &value, sizeof value);
    }

    void set_bias(CUdeviceptr address) {
        if (problem_.epilogue & CUBLASLT_EPILOGUE_BIAS)
            set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, pointer(address));
    }

    const Problem problem_;
    const std::shared_ptr<cublasLtContext> handle_;
    const cuda::Owned<cublasLtMatrixLayout_t> a_, b_, d_;
    cuda::Owned<cublasLtMatmulDesc_t> operation_;
};

std::vector<LibraryPlan> plans_for(const Problem& problem, size_t most, Stream& stream) {
    std::vector<LibraryPlan> plans;
    for (const Matrix& m : {problem.a, problem.b})
        if (std::max({m.rows, m.columns, m.leading}) > INT32_MAX)
            return plans;
    const auto descriptors = std::make_shared<Descriptors>(problem, stream.local<Cublas>().handle);
    for (const auto& choice : descriptors->algorithms(most))
        if (choice.state == CUBLAS_STATUS_SUCCESS)
            plans.push_back({choice.workspaceSize, [descriptors, choice, &stream](auto& where) {
                                 descriptors->run(choice, where, stream);
                             }});
    return plans;
}

class MatMulCandidate : public LibraryCandidate {
public:
    using LibraryCandidate::LibraryCandidate;

private:
    std::vector<Call> calls(Binder& binder) const override {
        Evaluator& evaluate = binder.evaluate;
        const int64_t batch = evaluate(data_.batch), size = type_.size();
        const int64_t m = evaluate(data_.rows), n = evaluate(weights_.rows),
                      k = evaluate(data_.columns);
        const auto matrix = [&](const Matrices& x, int64_t rows, bool transposed) {
            return Matrix{x.row_major ? k : rows, x.row_major ? rows : k, evaluate(x.leading),
                          evaluate(x.batch_stride), transposed};
        };
        const auto aligned_at = [&](Matrix x, int64_t offset) {
            const uint64_t bits =
                (offset | (batch > 1 ? x.batch_stride : 0)) * size | tensor_alignment;
            x.alignment = bits & -bits;
            return x;
        };
        const int64_t a_offset = evaluate(weights_.offset), b_offset = evaluate(data_.offset);
        const Matrix a = aligned_at(matrix(weights_, n, weights_.row_major), a_offset);
        const Matrix b = aligned_at(matrix(data_, m, !data_.row_major), b_offset),
                     d = aligned_at({n, m, n, m * n}, 0);
        std::vector<Call> list;
        for (int64_t first = 0; first < batch && k != 0; first += largest_batch) {
            const Problem problem{type_,
                                  bool(evaluate(tf32_)),
                                  epilogue_for(part_),
                                  bool(part_.residual),
                                  std::min(batch - first, largest_batch),
                                  a,
                                  b,
                                  d};
            list.push_back({problem.key(),
                            {b_offset + first * b.batch_stride, a_offset + first * a.batch_stride,
                             0, first * m * n, first * m * n},
                            [problem, &binder](size_t most) {
                                return plans_for(problem, most, binder.stream);
                            }});
        }
        return list;
    }

    const bool shared_weights_ = anchor_.input(1).rank() == 2;
    const Matrices data_ = as_matrices(anchor_.input(0), shared_weights_).value();
    const Matrices weights_ = as_matrices(anchor_.input(1), shared_weights_).value();
};

} // namespace

std::unique_ptr<Candidate> cublaslt(Program& program, const Step& step) {
    return std::make_unique<MatMulCandidate>("cublaslt", program, step);
}

} // namespace ov::nvidia_gpu
