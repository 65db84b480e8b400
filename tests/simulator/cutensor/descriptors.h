// What cuTENSOR's handles stand for.
#pragma once

#include "core/handles.h"
#include "driver/context.h"
#include "numerics/elements.h"

#include <cutensor.h>

namespace sim::tensor {

constexpr cutensorStatus_t invalid = CUTENSOR_STATUS_INVALID_VALUE;

template <class Body> cutensorStatus_t call(const char* name, const Body& body) {
    return library_call(name, CUTENSOR_STATUS_INTERNAL_ERROR, CUTENSOR_STATUS_CUDA_ERROR, body);
}

struct Library {
    Context* context;
};

using Modes = std::vector<int32_t>;

struct Tensor {
    StridedArray array;
    uint32_t alignment;
    Modes modes{};
};

// D = alpha * A * B + beta * C, where C has D's layout.
struct Contraction {
    Tensor a, b, d;
    std::map<int32_t, int64_t> extents;
};

using Libraries = Handles<Library, CUTENSOR_STATUS_NOT_INITIALIZED, live_libraries>;
using Tensors = Handles<Tensor, invalid>;
using Contractions = Handles<Contraction, invalid>;

// Requires a live handle that belongs to the current device.
void check_library(cutensorHandle_t handle);

} // namespace sim::tensor
