#include "cudnn/tensor.h"

#include <algorithm>

namespace sim::dnn {
namespace {

Element element_of(int64_t data_type) {
    switch (data_type) {
    case CUDNN_DATA_FLOAT:
        return Element::f32;
    case CUDNN_DATA_HALF:
        return Element::f16;
    case CUDNN_DATA_BFLOAT16:
        return Element::bf16;
    default:
        violate(CUDNN_STATUS_NOT_SUPPORTED_DATA_TYPE, "data type ", data_type, " is not simulated");
    }
}

} // namespace

Tensor::Tensor(const Descriptor& descriptor)
    : uid(descriptor.integer(CUDNN_ATTR_TENSOR_UNIQUE_ID)),
      alignment(descriptor.integer(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT)),
      is_virtual(descriptor.has(CUDNN_ATTR_TENSOR_IS_VIRTUAL) &&
                 descriptor.integer(CUDNN_ATTR_TENSOR_IS_VIRTUAL)),
      is_by_value(descriptor.has(CUDNN_ATTR_TENSOR_IS_BY_VALUE) &&
                  descriptor.integer(CUDNN_ATTR_TENSOR_IS_BY_VALUE)),
      element(element_of(descriptor.integer(CUDNN_ATTR_TENSOR_DATA_TYPE))),
      shape(descriptor.integers(CUDNN_ATTR_TENSOR_DIMENSIONS)),
      strides(descriptor.integers(CUDNN_ATTR_TENSOR_STRIDES)) {
    require(alignment > 0 && alignment % size_of(element) == 0, bad_param, "tensor ", uid,
            " has an alignment of ", alignment, ", which is no multiple of its element's size");
    require(shape.size() == strides.size(), bad_param, "tensor ", uid,
            " has more or fewer strides than dimensions");
    for (size_t axis = 0; axis < shape.size(); ++axis)
        require(shape[axis] > 0 && strides[axis] > 0, bad_param, "tensor ", uid,
                " has a dimension or a stride that is not positive");
}

StridedArray Tensor::channels_last(const std::vector<int64_t>& target) const {
    StridedArray array{element, target, strides};
    for (size_t axis = 0; axis < shape.size(); ++axis)
        if (shape[axis] == 1)
            array.strides[axis] = 0;
    std::rotate(array.shape.begin() + 1, array.shape.begin() + 2, array.shape.end());
    std::rotate(array.strides.begin() + 1, array.strides.begin() + 2, array.strides.end());
    return array;
}

} // namespace sim::dnn
