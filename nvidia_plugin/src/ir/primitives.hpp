// The primitives that every OpenVINO operation is lowered to. Expressions in them number the
// result's axes as indices 0, 1, ….
#pragma once

#include <openvino/core/type/element_type.hpp>
#include <string>
#include <tuple>
#include <variant>

#include "symbolic/shape.hpp"

namespace ov::nvidia_gpu {

using Type = ov::element::Type;

/// A tensor that is handed to a segment of the graph.
struct Input {
    size_t segment;
    size_t position;
    auto fields() const { return std::tie(segment, position); }
};

/// Dense host data, which the graph keeps alive until it is on the device.
struct Constant {
    const void* data;
    auto fields() const { return std::tie(data); }
};

/// One number everywhere: an integer, or the bits of a double.
struct Literal {
    int64_t bits;
    auto fields() const { return std::tie(bits); }
};

/// An integer computed from the position and the shapes.
struct Formula {
    Expr value;
    auto fields() const { return std::tie(value); }
};

/// A CUDA expression over $0, $1, …, the elements of inputs that have the result's shape.
struct Map {
    std::string expression;
    auto fields() const { return std::tie(expression); }
};

/// The input, read at other coordinates.
struct View {
    Coordinates at;
    auto fields() const { return std::tie(at); }
};

/// Input k read at `at[k]`, for the first k whose condition holds. The last input has none.
struct Piecewise {
    std::vector<Expr> conditions;
    std::vector<Coordinates> at;
    auto fields() const { return std::tie(conditions, at); }
};

/// A view of input 0 whose coordinates on `axes` are the elements of the other inputs, which have
/// the result's shape. A negative one counts from the end, and one out of range gives zero.
struct Gather {
    Coordinates at;
    Axes axes;
    auto fields() const { return std::tie(at, axes); }
};

/// Combines the elements along `axes`, which stay in the shape with extent 1.
struct Reduce {
    enum Kind { Sum, Product, Max, Min } kind;
    Axes axes;
    auto fields() const { return std::tie(kind, axes); }
};

/// What a library call applies to its product. The bias, then the residual, follow its inputs.
struct Epilogue {
    bool bias = false;
    bool residual = false;
    enum Activation { None, Relu, Gelu } activation = None;
    auto fields() const { return std::tie(bias, residual, activation); }
};

/// [..., M, K] times [N, K], or times [..., N, K] with the same batch axes.
struct MatMul {
    Epilogue epilogue;
    auto fields() const { return std::tie(epilogue); }
};

/// A stretch of the last axis of a `Shared` block of memory, which a node writes to instead of
/// memory of its own.
struct Home {
    size_t slot;
    Expr offset;
    Expr width;
    auto fields() const { return std::tie(slot, offset, width); }
};

/// A block of memory, once its inputs have written to their homes in it.
struct Shared {
    size_t slot;
    auto fields() const { return std::tie(slot); }
};

struct Window {
    std::vector<int64_t> strides;
    std::vector<int64_t> dilations;
    Dims pads_begin;
    Dims pads_end;
    auto fields() const { return std::tie(strides, dilations, pads_begin, pads_end); }
};

/// Channels-last data [N, spatial..., C] with filters [K, spatial..., C / groups]. Transposed, it
/// is the gradient of that: the data has K channels and the result has C.
struct Convolution {
    Window window;
    int64_t groups;
    bool transposed = false;
    Epilogue epilogue = {};
    std::optional<Home> home = {};
    auto fields() const { return std::tie(window, groups, transposed, epilogue, home); }
};

/// softmax(Q Kᵀ scale + mask) V, over inputs [batch, head, position, feature] and an optional
/// mask [batch, head, query, key]. The result is [batch, query, head, feature]. Keys and
/// values may have fewer heads, each of which serves a run of the query's.
struct Attention {
    double scale;
    bool causal;
    /// Whether a query whose keys are all masked with -inf gives zeros rather than NaN.
    bool zero_when_masked;
    auto fields() const { return std::tie(scale, causal, zero_when_masked); }
};

/// The sum of products of two dense tensors over the modes that the result lacks. Each list names
/// the axes of its tensor, as Einstein's notation does.
struct Contraction {
    std::vector<int32_t> a_modes;
    std::vector<int32_t> b_modes;
    std::vector<int32_t> result_modes;
    auto fields() const { return std::tie(a_modes, b_modes, result_modes); }
};

/// A hand-written kernel. It is called as function(result, inputs..., scratch, numbers..., pass)
/// with dense tensors of their declared types, `scratch` as a void* if there is any, the numbers
/// as i64, and the pass as an i64 if `passes` is not the constant 1.
struct Routine {
    /// The file in kernels/ that defines the function.
    std::string header;
    std::string function;
    std::vector<Expr> numbers;
    Expr blocks;
    int threads = 256;
    /// How often it is launched, one launch after the other.
    Expr passes = 1;
    Expr scratch_bytes = 0;
    /// The result starts as a copy of input 0, which is then not passed.
    bool updates = false;
    auto fields() const {
        return std::tie(header, function, numbers, blocks, threads, passes, scratch_bytes, updates);
    }
};

/// The memory of one of `Graph::caches`, before or after its `Append`.
struct Cache {
    size_t slot;
    bool appended;
    auto fields() const { return std::tie(slot, appended); }
};

/// Writes its input into a cache, after the entries that are there.
struct Append {
    size_t slot;
    auto fields() const { return std::tie(slot); }
};

/// Ends a segment: the host reads the inputs, and then knows the shapes of what follows.
struct Break {
    size_t segment;
    auto fields() const { return std::tie(segment); }
};

/// Writes its input densely to memory.
struct Store {
    Type storage;
    std::optional<Home> home = {};
    auto fields() const { return std::tie(storage, home); }
};

using Primitive =
    std::variant<Input, Constant, Literal, Formula, Map, View, Piecewise, Gather, Reduce, MatMul,
                 Convolution, Attention, Contraction, Routine, Shared, Cache, Append, Break, Store>;

/// The expressions that passes and shape arithmetic recognise.
namespace expression {
constexpr auto convert = "$0";
/// The same, but never folded into the weights: what follows it is computed in every inference.
constexpr auto unpack = "($0)";
constexpr auto add = "add($0, $1)";
constexpr auto subtract = "subtract($0, $1)";
constexpr auto multiply = "multiply($0, $1)";
constexpr auto divide = "divide($0, $1)";
constexpr auto floor_divide = "floor_divide($0, $1)";
constexpr auto floor_mod = "floor_mod($0, $1)";
constexpr auto mod = "truncated_mod($0, $1)";
constexpr auto minimum = "minimum($0, $1)";
constexpr auto maximum = "maximum($0, $1)";
constexpr auto negative = "negate($0)";
constexpr auto abs = "absolute($0)";
constexpr auto equal = "$0 == $1";
constexpr auto not_equal = "$0 != $1";
constexpr auto less = "$0 < $1";
constexpr auto less_equal = "$0 <= $1";
constexpr auto greater = "$0 > $1";
constexpr auto greater_equal = "$0 >= $1";
constexpr auto logical_and = "$0 && $1";
constexpr auto logical_or = "$0 || $1";
constexpr auto logical_not = "!$0";
constexpr auto select = "$0 ? $1 : $2";
constexpr auto to_integer = "to_integer<$T>($0)";
constexpr auto floor = "floor(real($0))";
constexpr auto ceil = "ceil(real($0))";
constexpr auto sqrt = "sqrt(real($0))";
constexpr auto power = "power($0, $1)";
constexpr auto exp = "exp(real($0))";
constexpr auto erf = "erf(real($0))";
constexpr auto tanh = "tanh(real($0))";
constexpr auto relu = "maximum($0, $T(0))";
constexpr auto gelu_erf = "gelu_erf($0)";
constexpr auto gelu_tanh = "gelu_tanh($0)";
constexpr auto round_to_f16 = "widen(narrow<f16>($0))";
constexpr auto round_to_bf16 = "widen(narrow<bf16>($0))";
} // namespace expression

} // namespace ov::nvidia_gpu
