// What all of cuDNN's entry points share.
#pragma once

#include "cudnn/descriptor.h"

namespace sim::dnn {

template <class Body> cudnnStatus_t call(const char* name, const Body& body) {
    return library_call(name, CUDNN_STATUS_INTERNAL_ERROR,
                        CUDNN_STATUS_EXECUTION_FAILED_CUDA_DRIVER, body);
}

} // namespace sim::dnn
