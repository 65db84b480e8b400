#pragma once

#include "backends/library.hpp"
#include "ir/strided.hpp"

namespace ov::nvidia_gpu {

/// A `Convolution` through cuDNN.
class ConvolutionOperation : public LibraryOperation {
public:
    using LibraryOperation::LibraryOperation;

private:
    const char* library() const override { return "cudnn"; }
    std::vector<Call> calls(Binder& binder) const override;

    const Matrices data_ = as_channel_slice(node_.input(0)).value();
    const Destination result_ = destination_of(node_);
};

} // namespace ov::nvidia_gpu
