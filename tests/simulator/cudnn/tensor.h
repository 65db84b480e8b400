// A tensor descriptor, checked against the manual.
#pragma once

#include "cudnn/descriptor.h"
#include "numerics/elements.h"

namespace sim::dnn {

struct Tensor {
    int64_t uid;
    int64_t alignment;
    bool is_virtual, is_by_value;
    Element element;
    std::vector<int64_t> shape; // [N, C, space]
    std::vector<int64_t> strides;

    explicit Tensor(const Descriptor& descriptor);

    // The elements in the order [N, space, C], with extents of 1 broadcast to `target`.
    StridedArray channels_last(const std::vector<int64_t>& target) const;
    StridedArray channels_last() const { return channels_last(shape); }
};

} // namespace sim::dnn
