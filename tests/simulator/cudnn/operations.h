// Operation descriptors, checked against the manual.
#pragma once

#include "cudnn/tensor.h"
#include "numerics/convolution.h"

#include <optional>

namespace sim::dnn {

struct ConvolutionOperation {
    bool backward; // If so, it computes x from y.
    Tensor x, w, y;
    Convolution geometry;
    bool computes_in_f32;

    explicit ConvolutionOperation(const Descriptor& descriptor);

    const Tensor& input() const { return backward ? y : x; }
    const Tensor& output() const { return backward ? x : y; }
};

struct PointwiseOperation {
    int64_t mode;
    Tensor x, y;
    std::optional<Tensor> b;
    bool computes_in_f32;

    explicit PointwiseOperation(const Descriptor& descriptor);
};

bool is_convolution(const Descriptor& descriptor);

} // namespace sim::dnn
