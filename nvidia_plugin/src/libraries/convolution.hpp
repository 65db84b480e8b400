#pragma once

#include "graph/strided.hpp"
#include "libraries/library_operation.hpp"

namespace ov::nvidia_gpu {

/// A `Convolution` through cuDNN.
class ConvolutionOperation : public LibraryOperation {
public:
    using LibraryOperation::LibraryOperation;

    Launch bind(Binder& binder) const override;
    std::string implementation() const override { return "cudnn"; }

private:
    const Matrices data_ = as_channel_slice(node_.input(0)).value();
    const Destination result_ = destination_of(node_);
};

} // namespace ov::nvidia_gpu
