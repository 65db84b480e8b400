// An operation graph: one attention, or one convolution and a chain of pointwise operations after
// it.
#pragma once

#include "cudnn/attention.h"
#include "cudnn/operations.h"

namespace sim::dnn {

struct Graph {
    std::optional<AttentionOperation> attention;
    std::optional<ConvolutionOperation> convolution;
    // In order. In each, x is the result so far.
    std::vector<PointwiseOperation> epilogue;
    std::string json;

    explicit Graph(const Descriptor& descriptor);

    std::vector<Tensor> inputs() const;
    const Tensor& output() const {
        return attention          ? attention->o
               : epilogue.empty() ? convolution->output()
                                  : epilogue.back().y;
    }

    // Whether the real cuDNN 9 runs this without compiling.
    bool has_precompiled_engines() const;
};

} // namespace sim::dnn
