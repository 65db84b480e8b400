#pragma once

#include "libraries/library_operation.hpp"

namespace ov::nvidia_gpu {

/// A `Convolution` through cuDNN.
class ConvolutionOperation : public LibraryOperation {
public:
    using LibraryOperation::LibraryOperation;

    Launch bind(Binder& binder) const override;
    std::string implementation() const override { return "cudnn"; }
};

} // namespace ov::nvidia_gpu
