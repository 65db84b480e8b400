// The operations on single elements, and the one table of what is known about them.
#pragma once

#include <string>
#include <tuple>

#include "symbolic/expr.hpp"

namespace ov::nvidia_gpu {

// clang-format off
enum class Scalar {
    Opaque, OpaqueFunction, OpaqueStep, OpaqueWave,
    Convert, ToInteger, RoundToF16, RoundToBf16, Unpack, BitField,
    Add, Subtract, Multiply, Divide, FloorDivide, FloorMod, Mod, Minimum, Maximum, Negative, Abs,
    Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual, IsNan,
    LogicalAnd, LogicalOr, LogicalNot, Select,
    Floor, Ceil, Sqrt, Power, Exp, Log, Erf, Atan, Tanh, Relu, GeluErf, GeluTanh,
};
// clang-format on

struct ScalarInfo {
    /// A `Wide` result may not fit 16 bits where its operands do. A `Sensitive` one can change
    /// wholly with the last bits of an operand.
    enum Kind { Usual, Wide, Sensitive, Comparison };

    Scalar op;
    /// An expression over $0, $1, …. `$T` is the result's type in registers.
    const char* cuda;
    /// An addition is 1.
    int cost;
    Kind kind;
    /// For shape arithmetic on the host, or null. Reals are the bits of doubles.
    Expr (*on_integers)(const Expr&, const Expr&) = nullptr;
    HostFunction on_reals = {};
};

const ScalarInfo& info(Scalar op);

/// An operation on the elements of inputs that have the result's shape.
struct Map {
    Map(Scalar op, std::string text = {}) : op(op), text(std::move(text)) {}
    /// The escape for what no pass needs to know: a CUDA expression as in the table.
    Map(std::string text) : Map(Scalar::Opaque, std::move(text)) {}
    Map(const char* text) : Map(Scalar::Opaque, text) {}

    std::string cuda() const { return text.empty() ? info(op).cuda : text; }
    auto fields() const { return std::tie(op, text); }

    Scalar op;
    std::string text;
};

/// The escape for an expression that calls a function such as `sinh`.
inline Map costly(std::string text) { return {Scalar::OpaqueFunction, std::move(text)}; }

/// The same for one that rounds to whole numbers, and for a periodic function of an angle.
inline Map stepwise(std::string text) { return {Scalar::OpaqueStep, std::move(text)}; }
inline Map periodic(std::string text) { return {Scalar::OpaqueWave, std::move(text)}; }

} // namespace ov::nvidia_gpu
