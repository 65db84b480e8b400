#include "cublaslt/descriptors.h"

#include "driver/stream.h"

#include <cstring>

using namespace sim;
using namespace sim::lt;

namespace {

struct Value {
    const void* data;
    size_t bytes;

    template <class T> void assign_to(T& field) const {
        require(data && bytes == sizeof field, CUBLAS_STATUS_INVALID_VALUE, "the attribute takes ",
                sizeof field, " bytes, not ", bytes);
        std::memcpy(&field, data, bytes);
    }
};

[[noreturn]] void not_simulated(int attribute) {
    violate(CUBLAS_STATUS_NOT_SUPPORTED, "attribute ", attribute, " is not simulated");
}

} // namespace

const char* cublasLtGetStatusName(cublasStatus_t status) {
#define NAME(status)                                                                               \
    case status:                                                                                   \
        return #status
    switch (status) {
        NAME(CUBLAS_STATUS_SUCCESS);
        NAME(CUBLAS_STATUS_NOT_INITIALIZED);
        NAME(CUBLAS_STATUS_ALLOC_FAILED);
        NAME(CUBLAS_STATUS_INVALID_VALUE);
        NAME(CUBLAS_STATUS_ARCH_MISMATCH);
        NAME(CUBLAS_STATUS_MAPPING_ERROR);
        NAME(CUBLAS_STATUS_EXECUTION_FAILED);
        NAME(CUBLAS_STATUS_INTERNAL_ERROR);
        NAME(CUBLAS_STATUS_NOT_SUPPORTED);
        NAME(CUBLAS_STATUS_LICENSE_ERROR);
    }
    return "<unknown>";
}

size_t cublasLtGetVersion() {
    return CUBLAS_VER_MAJOR * 10000 + CUBLAS_VER_MINOR * 100 + CUBLAS_VER_PATCH;
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
    return call("cublasLtCreate", [&] {
        require_no_capture_forbids();
        Libraries::create(handle, {&current_context()});
    });
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
    return call("cublasLtDestroy", [&] {
        synchronize_context();
        Libraries::destroy(handle);
    });
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* handle, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t ld) {
    return call("cublasLtMatrixLayoutCreate",
                [&] { Layouts::create(handle, {type, int64_t(rows), int64_t(columns), ld}); });
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t handle) {
    return call("cublasLtMatrixLayoutDestroy", [&] { Layouts::destroy(handle); });
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t handle,
                                                cublasLtMatrixLayoutAttribute_t attribute,
                                                const void* data, size_t bytes) {
    return call("cublasLtMatrixLayoutSetAttribute", [&] {
        Layout& layout = Layouts::get(handle);
        const Value value{data, bytes};
        switch (attribute) {
        case CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT:
            return value.assign_to(layout.batch_count);
        case CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET:
            return value.assign_to(layout.batch_stride);
        default:
            not_simulated(attribute);
        }
    });
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* handle,
                                        cublasComputeType_t compute_type, cudaDataType scale_type) {
    return call("cublasLtMatmulDescCreate",
                [&] { Operations::create(handle, {compute_type, scale_type}); });
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t handle) {
    return call("cublasLtMatmulDescDestroy", [&] { Operations::destroy(handle); });
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t handle,
                                              cublasLtMatmulDescAttributes_t attribute,
                                              const void* data, size_t bytes) {
    return call("cublasLtMatmulDescSetAttribute", [&] {
        Operation& operation = Operations::get(handle);
        const Value value{data, bytes};
        switch (attribute) {
        case CUBLASLT_MATMUL_DESC_TRANSA:
            return value.assign_to(operation.transform_a);
        case CUBLASLT_MATMUL_DESC_TRANSB:
            return value.assign_to(operation.transform_b);
        case CUBLASLT_MATMUL_DESC_EPILOGUE:
            return value.assign_to(operation.epilogue);
        case CUBLASLT_MATMUL_DESC_BIAS_POINTER:
            return value.assign_to(operation.bias);
        default:
            not_simulated(attribute);
        }
    });
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* handle) {
    return call("cublasLtMatmulPreferenceCreate", [&] { Preferences::create(handle, {}); });
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t handle) {
    return call("cublasLtMatmulPreferenceDestroy", [&] { Preferences::destroy(handle); });
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t handle,
                                                    cublasLtMatmulPreferenceAttributes_t attribute,
                                                    const void* data, size_t bytes) {
    return call("cublasLtMatmulPreferenceSetAttribute", [&] {
        Preference& preference = Preferences::get(handle);
        const Value value{data, bytes};
        switch (attribute) {
        case CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES:
            return value.assign_to(preference.max_workspace_bytes);
        case CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK:
            return value.assign_to(preference.reduction_schemes);
        case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES:
            return value.assign_to(preference.alignments[0]);
        case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES:
            return value.assign_to(preference.alignments[1]);
        case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES:
            return value.assign_to(preference.alignments[2]);
        case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES:
            return value.assign_to(preference.alignments[3]);
        default:
            not_simulated(attribute);
        }
    });
}
