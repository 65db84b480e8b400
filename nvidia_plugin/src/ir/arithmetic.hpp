// Builders of the values that compute: maps, reductions and products.
#pragma once

#include "ir/views.hpp"

namespace ov::nvidia_gpu {

/// The operands broadcast, and the result has the type of the last unless another is given.
Value map(const Map& op, Values operands, Type type = element::dynamic);
Value convert(Value x, Type type);
inline Value select(Value condition, Value a, Value b) {
    return map(Scalar::Select, {condition, a, b});
}
inline Value test(const Map& op, Values operands) {
    return map(op, std::move(operands), element::boolean);
}

#define NVIDIA_VALUE_OPERATOR(symbol, name)                                                        \
    inline Value operator symbol(Value a, Value b) { return map(Scalar::name, {a, b}); }           \
    inline Value operator symbol(Value a, double b) { return a symbol literal_like(a, b); }        \
    inline Value operator symbol(double a, Value b) { return literal_like(b, a) symbol b; }
NVIDIA_VALUE_OPERATOR(+, Add)
NVIDIA_VALUE_OPERATOR(-, Subtract)
NVIDIA_VALUE_OPERATOR(*, Multiply)
NVIDIA_VALUE_OPERATOR(/, Divide)
#undef NVIDIA_VALUE_OPERATOR

inline Value minimum(Value a, Value b) { return map(Scalar::Minimum, {a, b}); }
inline Value maximum(Value a, Value b) { return map(Scalar::Maximum, {a, b}); }
inline Value sqrt(Value x) { return map(Scalar::Sqrt, {x}); }
inline Value exp(Value x) { return map(Scalar::Exp, {x}); }
/// The type that arithmetic takes for this data, where 16 bits are too few.
inline Type working_type(Value x) { return x.type() == element::f64 ? element::f64 : element::f32; }
inline Value widened(Value x) { return convert(x, working_type(x)); }
/// An extent as a scalar of this type.
inline Value scalar(Graph& graph, Type type, const Expr& value) {
    return convert(formula(graph, {}, value), type);
}

/// The reduced axes stay, with extent 1.
Value reduce(Reduce::Kind kind, Value x, Axes axes);
inline Value sum(Value x, const Axes& axes) { return reduce(Reduce::Sum, x, axes); }
Value mean(Value x, const Axes& axes);
Value softmax(Value x, const Axes& axes);
Value log_softmax(Value x, const Axes& axes);

/// [..., M, K] times the transpose of [..., N, K]. Batch axes broadcast.
Value matmul(Value a, Value b);
/// `output` holds the spatial extents of the result.
Value convolve(Value x, Value filters, const Convolution& op, const Dims& output);
/// Over [..., position, feature], with a mask that may be null. Gives null where the attention
/// kernels do not take the type or the number of features.
Value attention(Value query, Value key, Value value, Value mask, const Attention& op);

/// A product or a `Dequantize` as views, maps and a sum, which any generated kernel can compute.
Value plain_form(Value product);
/// That of a `Dequantize`, with each of its ingredients rearranged by `select`.
Value unpacked(Value weights, const std::function<Value(Value)>& select);

/// [row, group, member]
inline Dims grouped(const Dims& dims, int64_t group) {
    return {count(part(dims, 0, dims.size() - 1)), dims.back() / group, group};
}

/// Where each of a contraction's modes stands in another list of them.
Axes mode_positions(const std::vector<int32_t>& modes, const std::vector<int32_t>& within);

} // namespace ov::nvidia_gpu
