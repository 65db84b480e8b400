#include "cudnn/operations.h"

namespace sim::dnn {
namespace {

constexpr auto unsupported = CUDNN_STATUS_NOT_SUPPORTED;
constexpr auto mismatch = CUDNN_STATUS_BAD_PARAM_SHAPE_MISMATCH;

Convolution::Axis read_axis(const ConvolutionOperation& operation, const Descriptor& settings,
                            size_t rank, size_t index) {
    const auto setting = [&](Name name, int64_t least) {
        const std::vector<int64_t>& values = settings.integers(name);
        require(values.size() == rank && values[index] >= least, bad_param, "attribute ", name,
                " needs ", rank, " values of at least ", least);
        return values[index];
    };
    const Convolution::Axis axis{operation.x.shape[index + 2],
                                 operation.w.shape[index + 2],
                                 operation.y.shape[index + 2],
                                 setting(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, 1),
                                 setting(CUDNN_ATTR_CONVOLUTION_DILATIONS, 1),
                                 setting(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, 0)};
    const int64_t slack = axis.x + axis.padding + setting(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, 0) -
                          axis.dilation * (axis.window - 1) - 1;
    require(slack >= 0 && axis.y == slack / axis.stride + 1, mismatch, "on spatial axis ", index,
            " an x of ", axis.x, " does not give a y of ", axis.y);
    return axis;
}

Convolution read_geometry(const ConvolutionOperation& operation, const Descriptor& settings) {
    const auto &x = operation.x.shape, &w = operation.w.shape, &y = operation.y.shape;
    const size_t rank = settings.integer(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS);
    require(rank == 2 || rank == 3, unsupported, "only 2 or 3 spatial dimensions are simulated");
    require(x.size() == rank + 2 && w.size() == rank + 2 && y.size() == rank + 2, mismatch,
            "the tensors need ", rank + 2, " dimensions");
    require(x[0] == y[0] && w[0] == y[1] && x[1] % w[1] == 0 && y[1] % (x[1] / w[1]) == 0, mismatch,
            "the batches, channels or groups of x, w and y do not fit together");
    Convolution geometry{x[0], x[1] / w[1], x[1], y[1], {}};
    for (size_t index = 0; index < rank; ++index)
        geometry.axes[3 - rank + index] = read_axis(operation, settings, rank, index);
    return geometry;
}

void require_broadcasts(const Tensor& operand, const Tensor& result) {
    bool fits = operand.shape.size() == result.shape.size();
    for (size_t axis = 0; fits && axis < result.shape.size(); ++axis)
        fits = operand.shape[axis] == 1 || operand.shape[axis] == result.shape[axis];
    require(fits, mismatch, "tensor ", operand.uid, " does not broadcast to tensor ", result.uid);
}

} // namespace

bool is_convolution(const Descriptor& descriptor) {
    return descriptor.kind == CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR ||
           descriptor.kind == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR;
}

#define EITHER(forward_name, backward_name)                                                        \
    (backward ? CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_##backward_name                          \
              : CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_##forward_name)

ConvolutionOperation::ConvolutionOperation(const Descriptor& descriptor)
    : backward(descriptor.kind == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR),
      x(descriptor.child(EITHER(X, DX))), w(descriptor.child(EITHER(W, W))),
      y(descriptor.child(EITHER(Y, DY))) {
    const Descriptor& settings = descriptor.child(EITHER(CONV_DESC, CONV_DESC));
    require(settings.integer(CUDNN_ATTR_CONVOLUTION_CONV_MODE) == CUDNN_CROSS_CORRELATION,
            unsupported, "only CUDNN_CROSS_CORRELATION is simulated");
    require(descriptor.real(EITHER(ALPHA, ALPHA), 1) == 1 &&
                descriptor.real(EITHER(BETA, BETA), 0) == 0,
            unsupported, "only an alpha of 1 and a beta of 0 are simulated");
    geometry = read_geometry(*this, settings);
    computes_in_f32 = settings.integer(CUDNN_ATTR_CONVOLUTION_COMP_TYPE) == CUDNN_DATA_FLOAT;
}

PointwiseOperation::PointwiseOperation(const Descriptor& descriptor)
    : x(descriptor.child(CUDNN_ATTR_OPERATION_POINTWISE_XDESC)),
      y(descriptor.child(CUDNN_ATTR_OPERATION_POINTWISE_YDESC)) {
    const Descriptor& settings = descriptor.child(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR);
    mode = settings.integer(CUDNN_ATTR_POINTWISE_MODE);
    computes_in_f32 = settings.integer(CUDNN_ATTR_POINTWISE_MATH_PREC) == CUDNN_DATA_FLOAT;
    require(mode == CUDNN_POINTWISE_ADD || mode == CUDNN_POINTWISE_RELU_FWD ||
                mode == CUDNN_POINTWISE_IDENTITY,
            unsupported, "pointwise mode ", mode, " is not simulated");
    require(descriptor.real(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, 1) == 1 &&
                descriptor.real(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, 1) == 1,
            unsupported, "only alphas of 1 are simulated");
    require(descriptor.has(CUDNN_ATTR_OPERATION_POINTWISE_BDESC) == (mode == CUDNN_POINTWISE_ADD),
            bad_param, "BDESC must be set for ADD, and only for ADD");
    require_broadcasts(x, y);
    if (mode == CUDNN_POINTWISE_ADD)
        require_broadcasts(b.emplace(descriptor.child(CUDNN_ATTR_OPERATION_POINTWISE_BDESC)), y);
}

} // namespace sim::dnn
