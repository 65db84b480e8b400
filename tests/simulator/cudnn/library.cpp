// cuDNN's handle, version and error names.
#include "cudnn/library.h"

#include "core/controls.h"
#include "driver/stream.h"

#include <cstdio>

using namespace sim;
using namespace sim::dnn;

size_t cudnnGetVersion() { return CUDNN_VERSION; }

size_t cudnnGetCudartVersion() { return setting("CUDNN_CUDA_VERSION", CUDART_VERSION); }

const char* cudnnGetErrorString(cudnnStatus_t status) {
#define NAME(status)                                                                               \
    case status:                                                                                   \
        return #status
    switch (status) {
        NAME(CUDNN_STATUS_SUCCESS);
        NAME(CUDNN_STATUS_NOT_INITIALIZED);
        NAME(CUDNN_STATUS_BAD_PARAM);
        NAME(CUDNN_STATUS_BAD_PARAM_ATTRIBUTE_TYPE);
        NAME(CUDNN_STATUS_BAD_PARAM_DESCRIPTOR_TYPE);
        NAME(CUDNN_STATUS_BAD_PARAM_MISALIGNED_POINTER);
        NAME(CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED);
        NAME(CUDNN_STATUS_BAD_PARAM_SHAPE_MISMATCH);
        NAME(CUDNN_STATUS_NOT_SUPPORTED);
        NAME(CUDNN_STATUS_NOT_SUPPORTED_DATA_TYPE);
        NAME(CUDNN_STATUS_NOT_SUPPORTED_GRAPH_PATTERN);
        NAME(CUDNN_STATUS_INTERNAL_ERROR);
        NAME(CUDNN_STATUS_EXECUTION_FAILED);
        NAME(CUDNN_STATUS_EXECUTION_FAILED_CUDA_DRIVER);
    default:
        return "CUDNN_UNKNOWN_STATUS";
    }
}

void cudnnGetLastErrorString(char* message, size_t capacity) {
    std::snprintf(message, capacity, "the simulator prints its reasons to standard error");
}

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
    return call("cudnnCreate", [&] {
        require_no_capture_forbids();
        Libraries::create(handle, {&current_context(), nullptr});
    });
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
    return call("cudnnDestroy", [&] {
        synchronize_context();
        Libraries::destroy(handle);
    });
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
    return call("cudnnSetStream", [&] {
        Library& library = Libraries::get(handle);
        require_owner(library.context, "the cuDNN handle");
        usable_stream(stream);
        library.stream = stream;
    });
}
