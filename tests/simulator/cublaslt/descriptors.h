// cuBLASLt's handles and descriptors.
#pragma once

#include "core/handles.h"
#include "driver/context.h"

#include <array>
#include <cublasLt.h>

namespace sim::lt {

struct Library {
    Context* context;
};

struct Layout {
    cudaDataType type;
    int64_t rows, columns, leading_dimension;
    int32_t batch_count = 1;
    int64_t batch_stride = 0;
};

struct Operation {
    cublasComputeType_t compute_type;
    cudaDataType scale_type;
    int32_t transform_a = CUBLAS_OP_N, transform_b = CUBLAS_OP_N;
    uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
    const void* bias = nullptr;
};

struct Preference {
    uint64_t max_workspace_bytes = 0;
    uint32_t reduction_schemes = CUBLASLT_REDUCTION_SCHEME_MASK;
    std::array<uint32_t, 4> alignments{256, 256, 256, 256}; // of A, B, C and D
};

using Libraries = Handles<Library, CUBLAS_STATUS_NOT_INITIALIZED, live_libraries>;
using Layouts = Handles<Layout, CUBLAS_STATUS_INVALID_VALUE>;
using Operations = Handles<Operation, CUBLAS_STATUS_INVALID_VALUE>;
using Preferences = Handles<Preference, CUBLAS_STATUS_INVALID_VALUE>;

template <class Body> cublasStatus_t call(const char* name, const Body& body) {
    return library_call(name, CUBLAS_STATUS_INTERNAL_ERROR, CUBLAS_STATUS_EXECUTION_FAILED, body);
}

} // namespace sim::lt
