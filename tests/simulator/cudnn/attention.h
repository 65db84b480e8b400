// The fused attention of CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR, without masks.
#pragma once

#include "cudnn/tensor.h"

namespace sim::dnn {

struct AttentionOperation {
    Tensor q, k, v, o, scale;

    explicit AttentionOperation(const Descriptor& descriptor);

    double operations() const;
    // `data` maps a tensor's id to its address.
    void run(const std::map<int64_t, void*>& data, float factor) const;
};

} // namespace sim::dnn
