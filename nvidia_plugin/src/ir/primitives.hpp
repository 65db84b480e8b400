// The primitives that every OpenVINO operation is lowered to. Expressions in them number the
// result's axes as indices 0, 1, ….
#pragma once

#include <cmath>
#include <openvino/core/type/element_type.hpp>
#include <variant>

#include "ir/scalars.hpp"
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
    struct Kind {
        /// The name in kernels/core/reduce.cuh.
        const char* name;
        Scalar op;
        double identity;
        auto fields() const { return std::tie(op); }
    };
    static constexpr Kind Sum{"Sum", Scalar::Add, 0}, Product{"Product", Scalar::Multiply, 1},
        Max{"Max", Scalar::Maximum, -INFINITY}, Min{"Min", Scalar::Minimum, INFINITY};

    Kind kind;
    Axes axes;

    bool sums_or_multiplies() const { return std::isfinite(kind.identity); }
    auto fields() const { return std::tie(kind, axes); }
};

/// [..., M, K] times [N, K], or times [..., N, K] with the same batch axes.
struct MatMul {
    auto fields() const { return std::tie(); }
};

/// Integers that share bytes. The first element takes the lowest bits of a byte, except that single
/// bits start at the highest. With 16 bits they are reals, f16 if signed and bf16 if not.
struct Packing {
    int bits;
    bool is_signed;

    auto fields() const { return std::tie(bits, is_signed); }
    bool operator==(const Packing& other) const { return fields() == other.fields(); }
    int per_byte() const { return 8 / bits; }
    Expr bytes(const Dims& dims) const { return ceil_div(count(dims), per_byte()); }
    bool is_real() const { return bits == 16; }
    Type element_type() const {
        if (is_real())
            return is_signed ? element::f16 : element::bf16;
        return is_signed ? element::i8 : element::u8;
    }
};

/// Weights that stay compressed: (code - zero point) * scale, where `group` neighbours in a row
/// share the last two. Those are [row, group], with extent 1 where they repeat. With a table, a
/// code stands for its f32 there. Reals have no zero points, and may have no scales.
struct Dequantize {
    enum Operand { Bytes, Scales, ZeroPoints, Table };
    Packing packing;
    int64_t group;
    auto fields() const { return std::tie(packing, group); }
};

/// A stretch of the last axis of a `ConcatBuffer`, which a node takes as its memory.
struct BufferSlice {
    size_t slot;
    Expr offset;
    Expr width;
    auto fields() const { return std::tie(slot, offset, width); }
};

/// A block of memory, once its inputs have written to their slices of it.
struct ConcatBuffer {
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
    auto fields() const { return std::tie(window, groups, transposed); }
};

/// What one step computes. Its inputs are a matmul or a convolution, and then the maps of its
/// epilogue in order. Nothing else reads them, and the last gives the result.
struct Fusion {
    std::optional<BufferSlice> place = {};
    auto fields() const { return std::tie(place); }
};

/// softmax(Q Kᵀ scale + mask) V, over inputs [batch, head, position, feature] and an optional
/// mask [batch, head, query, key]. The result is [batch, query, head, feature]. Keys and
/// values may have fewer heads, each of which serves a run of the query's.
struct Attention {
    double scale;
    bool causal;
    /// Whether a query whose keys are all masked with -inf gives zeros rather than NaN.
    bool zero_when_masked;
    /// Whether a mask below -1e30 replaces the score, so that it hides a NaN or an infinity too.
    bool mask_replaces = false;
    auto fields() const { return std::tie(scale, causal, zero_when_masked, mask_replaces); }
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
struct CustomCall {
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
    /// Of dynamic shared memory, and the blocks in each cluster.
    int shared_bytes = 0, cluster = 1;
    /// Faster calls with the same result, of which the first that the GPU can hold is taken.
    std::vector<CustomCall> preferred = {};
    auto fields() const {
        return std::tie(header, function, numbers, blocks, threads, passes, scratch_bytes, updates,
                        shared_bytes, cluster, preferred);
    }
};

/// The memory of one of `Graph::caches`, before or, with that as its input, after its `Append`.
struct KvCache {
    size_t slot;
    auto fields() const { return std::tie(slot); }
};

/// Writes its input into a cache, after the entries that are there.
struct Append {
    size_t slot;
    auto fields() const { return std::tie(slot); }
};

/// Ends a segment: the host reads the inputs, and then knows the shapes of what follows.
struct HostSync {
    size_t segment;
    auto fields() const { return std::tie(segment); }
};

/// Writes its input densely to memory.
struct Store {
    Type storage;
    std::optional<BufferSlice> place = {};
    auto fields() const { return std::tie(storage, place); }
};

using Primitive =
    std::variant<Input, Constant, Literal, Formula, Map, View, Piecewise, Gather, Reduce, MatMul,
                 Dequantize, Fusion, Convolution, Attention, Contraction, CustomCall, ConcatBuffer,
                 KvCache, Append, HostSync, Store>;

} // namespace ov::nvidia_gpu
