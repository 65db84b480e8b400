// cuBLASLt is column-major. Our row-major result [M, N] is its D [N, M], so the weights are its A
// and the data are its B, and the bias has the length of D's columns as its epilogues need.
#include "backends/cublaslt.hpp"

#include <cublasLt.h>

#include "backends/data_type.hpp"
#include "cuda/handle_pool.hpp"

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
struct Operand {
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
    Epilogue epilogue;
    int64_t batch;
    Operand a;
    Operand b;
    Operand d;

    ProblemKey key() const {
        ProblemKey key{
            0, int64_t(type.hash()), epilogue.bias, epilogue.residual, epilogue.activation, batch};
        for (const Operand& m : {a, b, d})
            key.insert(key.end(),
                       {m.rows, m.columns, m.leading, m.batch_stride, m.transposed, m.alignment});
        return key;
    }
};

uint32_t epilogue_flags(const Epilogue& epilogue) {
    const cublasLtEpilogue_t table[][2] = {{CUBLASLT_EPILOGUE_DEFAULT, CUBLASLT_EPILOGUE_BIAS},
                                           {CUBLASLT_EPILOGUE_RELU, CUBLASLT_EPILOGUE_RELU_BIAS},
                                           {CUBLASLT_EPILOGUE_GELU, CUBLASLT_EPILOGUE_GELU_BIAS}};
    return table[epilogue.activation][epilogue.bias];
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
        set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue_flags(problem.epilogue));
    }

    std::vector<cublasLtMatmulHeuristicResult_t> algorithms(const Addresses& at, size_t most) {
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
        // The heuristic reads the bias's alignment from its address.
        set_bias(at);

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

    void run(const cublasLtMatmulHeuristicResult_t& choice, const Addresses& at, Stream& stream) {
        const bool residual = problem_.epilogue.residual;
        set_bias(at);
        const cublasStatus_t status = CUBLAS_FUNCTION(cublasLtMatmul)(
            handle_.get(), operation_.get(), factor(problem_.type, true), pointer(at.weights),
            a_.get(), pointer(at.data), b_.get(), factor(problem_.type, residual),
            pointer(residual ? at.residual : at.result), d_.get(), pointer(at.result), d_.get(),
            &choice.algo, stream.workspace().data(), stream.workspace().size(), stream.get());
        if (status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_INVALID_VALUE ||
            status == CUBLAS_STATUS_ARCH_MISMATCH)
            throw Declined(std::string("cublasLtMatmul failed with ") +
                           CUBLAS_FUNCTION(cublasLtGetStatusName)(status));
        check(status, "cublasLtMatmul");
    }

private:
    cuda::Owned<cublasLtMatrixLayout_t> layout(const Operand& m) const {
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

    void set_bias(const Addresses& at) {
        if (problem_.epilogue.bias)
            set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, reinterpret_cast<const void*>(at.bias));
    }

    const Problem problem_;
    const std::shared_ptr<cublasLtContext> handle_;
    const cuda::Owned<cublasLtMatrixLayout_t> a_, b_, d_;
    cuda::Owned<cublasLtMatmulDesc_t> operation_;
};

std::vector<Plan> plans_for(const Problem& problem, const Addresses& at, size_t most,
                            Stream& stream) {
    std::vector<Plan> plans;
    for (const Operand& m : {problem.a, problem.b})
        if (std::max({m.rows, m.columns, m.leading}) > INT32_MAX)
            return plans;
    const auto descriptors = std::make_shared<Descriptors>(problem, stream.local<Cublas>().handle);
    for (const auto& choice : descriptors->algorithms(at, most))
        if (choice.state == CUBLAS_STATUS_SUCCESS)
            plans.push_back({choice.workspaceSize, [descriptors, choice, &stream](auto& where) {
                                 descriptors->run(choice, where, stream);
                             }});
    return plans;
}

} // namespace

std::vector<LibraryOperation::Call> MatMulOperation::calls(Binder& binder) const {
    Evaluator& evaluate = binder.evaluate;
    const Epilogue& epilogue = node_.as<MatMul>()->epilogue;
    const int64_t batch = evaluate(data_.batch), size = type_.size();
    const int64_t m = evaluate(data_.rows), n = evaluate(weights_.rows),
                  k = evaluate(data_.columns);
    Addresses at = addresses(binder, epilogue);
    at.data += evaluate(data_.offset) * size;
    at.weights += evaluate(weights_.offset) * size;

    const auto aligned_at = [&](Operand operand, CUdeviceptr address) {
        const uint64_t bits = address | (batch > 1 ? operand.batch_stride * size : 0) | 256;
        operand.alignment = bits & -bits;
        return operand;
    };
    const auto operand = [&](const Matrices& x, int64_t rows, bool transposed) {
        return Operand{x.row_major ? k : rows, x.row_major ? rows : k, evaluate(x.leading),
                       evaluate(x.batch_stride), transposed};
    };
    const Operand a = operand(weights_, n, weights_.row_major),
                  b = operand(data_, m, !data_.row_major), d{n, m, n, m * n};
    std::vector<Call> list;
    for (int64_t first = 0; first < batch && k != 0; first += largest_batch) {
        const Problem problem{type_,
                              options_->tf32 && type_ == element::f32,
                              epilogue,
                              std::min(batch - first, largest_batch),
                              aligned_at(a, at.weights),
                              aligned_at(b, at.data),
                              aligned_at(d, at.result)};
        list.push_back({problem.key(), at, [problem, at, &stream = binder.stream](size_t most) {
                            return plans_for(problem, at, most, stream);
                        }});
        at = at.advanced(largest_batch * size, b.batch_stride, a.batch_stride, d.batch_stride,
                         d.batch_stride);
    }
    return list;
}

} // namespace ov::nvidia_gpu
