// The heuristic and the matmul. An algorithm remembers what the heuristic was told, and holds
// the matmul to it.
#include "cublaslt/problem.h"
#include "driver/buffers.h"
#include "driver/stream.h"

using namespace sim;
using namespace sim::lt;

namespace {

constexpr size_t workspace_alignment = 256;

struct Variant {
    uint32_t reduction_scheme;
    size_t workspace_bytes;
    int rank;
};

// The first is not the quickest, so that timing the candidates changes the choice.
constexpr Variant variants[] = {
    {CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE, 96 << 10, 3},
    {CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE, 64 << 10, 3},
    {CUBLASLT_REDUCTION_SCHEME_NONE, 0, 4},
    {CUBLASLT_REDUCTION_SCHEME_NONE, 256 << 10, 2},
};

struct Algorithm {
    uint64_t fingerprint;
    Variant variant;
    std::array<uint32_t, 4> alignments;
    uint32_t bias_alignment;
};
static_assert(sizeof(Algorithm) <= sizeof(cublasLtMatmulAlgo_t));

// The heuristic infers this from the pointer's value. A null one promises the most.
uint32_t alignment_of(const void* pointer) {
    const uintptr_t address = reinterpret_cast<uintptr_t>(pointer) | 256;
    return static_cast<uint32_t>(address & -address);
}

Algorithm algorithm_for(const Problem& problem, const cublasLtMatmulAlgo_t* opaque) {
    require(opaque, CUBLAS_STATUS_NOT_SUPPORTED, "a matmul without an algorithm is not simulated");
    Algorithm algorithm;
    std::memcpy(&algorithm, opaque, sizeof algorithm);
    require(algorithm.fingerprint == problem.fingerprint(), CUBLAS_STATUS_NOT_SUPPORTED,
            "the heuristic did not give this algorithm for these descriptors");
    return algorithm;
}

} // namespace

cublasStatus_t
cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t library, cublasLtMatmulDesc_t operation,
                               cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                               cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                               cublasLtMatmulPreference_t preference_handle, int requested,
                               cublasLtMatmulHeuristicResult_t results[], int* returned) {
    return call("cublasLtMatmulAlgoGetHeuristic", [&] {
        const Problem problem(library, operation, a, b, c, d);
        const Preference& preference = Preferences::get(preference_handle);
        require(requested > 0, CUBLAS_STATUS_INVALID_VALUE, "no algorithm is requested");
        for (const uint32_t alignment : preference.alignments)
            require(alignment > 0 && (alignment & (alignment - 1)) == 0,
                    CUBLAS_STATUS_INVALID_VALUE, "an alignment of ", alignment,
                    " is no power of 2");
        *returned = 0;
        if (!problem.has_kernels() || switched_on("NO_ALGORITHMS"))
            throw Failure<cublasStatus_t>{CUBLAS_STATUS_NOT_SUPPORTED};
        for (const Variant& variant : variants) {
            if (*returned == requested ||
                variant.workspace_bytes > preference.max_workspace_bytes ||
                (variant.reduction_scheme & ~preference.reduction_schemes))
                continue;
            const Algorithm algorithm{problem.fingerprint(), variant, preference.alignments,
                                      alignment_of(problem.operation.bias)};
            cublasLtMatmulHeuristicResult_t& result = results[(*returned)++];
            result = {{}, variant.workspace_bytes, CUBLAS_STATUS_SUCCESS, 1, {}};
            std::memcpy(&result.algo, &algorithm, sizeof algorithm);
        }
    });
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t library, cublasLtMatmulDesc_t operation,
                              const void* alpha, const void* a, cublasLtMatrixLayout_t a_layout,
                              const void* b, cublasLtMatrixLayout_t b_layout, const void* beta,
                              const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                              cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t* opaque,
                              void* workspace, size_t workspace_bytes, cudaStream_t stream) {
    return call("cublasLtMatmul", [&] {
        const Problem problem(library, operation, a_layout, b_layout, c_layout, d_layout);
        const Algorithm algorithm = algorithm_for(problem, opaque);
        const Variant& variant = algorithm.variant;
        require(workspace_bytes >= variant.workspace_bytes, CUBLAS_STATUS_INVALID_VALUE,
                "the algorithm needs ", variant.workspace_bytes, " bytes of workspace");
        if (workspace_bytes > 0)
            require_device_range(workspace, workspace_bytes, "the workspace");
        Matmul matmul = problem.arithmetic(alpha, beta);
        matmul.reduces_in_output_type =
            variant.reduction_scheme == CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE;

        const auto buffer = [](const char* name, const void* data, const StridedArray& array,
                               size_t alignment) {
            return Buffer{name, data, array.span_bytes(),
                          std::max(alignment, size_of(array.element))};
        };
        Buffers buffers{{buffer("A", a, matmul.a, algorithm.alignments[0]),
                         buffer("B", b, matmul.b, algorithm.alignments[1])},
                        buffer("D", d, matmul.d, algorithm.alignments[3]),
                        {"the workspace", workspace, variant.workspace_bytes, workspace_alignment}};
        const bool in_place = c == d && c_layout == d_layout;
        if (matmul.beta != 0 && !in_place)
            buffers.inputs.push_back(buffer("C", c, matmul.c, algorithm.alignments[2]));
        const void* bias = problem.has_bias() ? problem.operation.bias : nullptr;
        if (problem.has_bias())
            buffers.inputs.push_back(
                buffer("the bias", bias, matmul.bias, algorithm.bias_alignment));
        buffers.check(CUBLAS_STATUS_INVALID_VALUE, CUBLAS_STATUS_NOT_SUPPORTED);

        const auto run = [=] {
            buffers.touch_all();
            matmul.run(a, b, c, bias, d);
        };
        const int64_t time =
            buffers.time(buffers.inputs[0].bytes, matmul.a.shape[matmul.transposes_a ? 2 : 1],
                         buffers.output.bytes / size_of(matmul.d.element), variant.rank);
        usable_stream(stream).submit({"cublasLtMatmul", run, time}, "library_calls");
    });
}
