// Operations on each element. The functions in the expressions are CUDA's, or in
// kernels/core/math.cuh.
#include <cmath>
#include <openvino/op/floor.hpp>

#include "lowering/lowerer.hpp"
#include "lowering/table.hpp"

namespace ov::nvidia_gpu {
namespace {

/// Integers are whole already, and a trip through f64 would spoil the largest.
Value rounded(Value x, const Map& op) { return x.type().is_real() ? map(op, {x}) : x; }

/// Every front end sets `m_pythondiv`, also where its framework truncates, and the CPU device
/// ignores it. Where a framework does round down, a Floor follows.
Values divide(const Op& op) {
    const bool floor_follows = all_of(
        op.node.get_users(), [](const auto& user) { return ov::is_type<ov::op::v0::Floor>(user); });
    const bool floors = !op[0].type().is_real() && op.flag("m_pythondiv") &&
                        (floor_follows || (op.lowerer.floors_shapes && op.host.elements(op[0]) &&
                                           op.host.elements(op[1])));
    return Lowering(floors ? Scalar::FloorDivide : Scalar::Divide)(op);
}

Value clamp_values(const Op& op) {
    const bool whole = !op[0].type().is_real();
    const double low = op.real("min"), high = op.real("max");
    return map("clamp($0, $1, $2)", {op[0], literal_like(op[0], whole ? std::ceil(low) : low),
                                     literal_like(op[0], whole ? std::floor(high) : high)});
}

Value gelu(const Op& op) {
    const bool tanh = op.version() == 7 && op.choice("approximation_mode") == "tanh";
    return map(tanh ? Scalar::GeluTanh : Scalar::GeluErf, {op[0]});
}

Value prelu(const Op& op) {
    const Value x = op[0];
    Value slope = op[1];
    // A vector as long as the channels is one slope for each, whatever NumPy's rule would say.
    if (slope.rank() == 1 && x.rank() > 2 && slope.dim(0) != 1) {
        const Expr &length = slope.dim(0), by_channel = equal(length, x.dim(1));
        op.graph.require(max(by_channel, max(equal(length, x.dim(-1)), equal(length, 1))),
                         "{} slopes fit neither {} channels nor a last extent of {}",
                         {length, x.dim(1), x.dim(-1)});
        const Coordinates own = indices(x.dims());
        const Expr at = x.dim(-1).is_constant() && length.is_constant() && length != x.dim(-1)
                            ? own[1]
                            : choose(by_channel, own[1], own.back() * at_least(length, 2));
        slope = view(slope, x.dims(), {at});
    } else if (x.rank() == 0) {
        slope = reshape(slope, {});
    }
    return map("is_negative($0) ? multiply($0, $1) : $0", {x, slope});
}

Value is_inf(const Op& op) {
    const auto sign = [&](const char* name) {
        return literal(op.graph, element::boolean, op.flag(name));
    };
    return test("isinf($0) && ($0 > 0 ? $1 : $2)",
                {op[0], sign("detect_positive"), sign("detect_negative")});
}

Value batch_norm(const Op& op) {
    const Value x = op[op.version() == 1 ? 2 : 0];
    const Value gamma = op[op.version() == 1 ? 0 : 1], beta = op[op.version() == 1 ? 1 : 2];
    const Value scale = gamma / sqrt(op[4] + op.real("epsilon"));
    return (x - along(op[3], 1, x.rank())) * along(scale, 1, x.rank()) + along(beta, 1, x.rank());
}

Value to_output_type(const Op& op) { return convert(op[0], op.output_type()); }

/// For operations whose further inputs are single numbers of any rank.
auto with_scalars(const Map& elementwise) {
    return [elementwise](const Op& op) {
        Values operands{op[0]};
        for (Value v : part(op.inputs, 1))
            operands.push_back(reshape(v, {}));
        return map(elementwise, operands);
    };
}

const RowGroup rows({
    {"Abs", {1}, Scalar::Abs},
    {"Acos", {1}, costly("acos(real($0))")},
    {"Acosh", {4}, costly("acosh(real($0))")},
    {"Add", {1}, Scalar::Add},
    {"Asin", {1}, costly("asin(real($0))")},
    {"Asinh", {4}, costly("asinh(real($0))")},
    {"Atan", {1}, Scalar::Atan},
    {"Atanh", {4}, costly("atanh(real($0))")},
    {"BatchNormInference", {1, 5}, batch_norm},
    {"BitwiseAnd", {13}, "$0 & $1"},
    {"BitwiseLeftShift", {15}, "shift_left($0, $1)"},
    {"BitwiseNot", {13}, "bitwise_not($0)"},
    {"BitwiseOr", {13}, "$0 | $1"},
    {"BitwiseRightShift", {15}, "shift_right($0, $1)"},
    {"BitwiseXor", {13}, "$0 ^ $1"},
    {"Ceiling", {1}, [](const Op& op) { return rounded(op[0], Scalar::Ceil); }},
    {"Clamp", {1}, clamp_values},
    {"ConvertPromoteTypes",
     {14},
     [](const Op& op) { return Values{to_output_type(op), convert(op[1], op.output_type(1))}; }},
    {"Cos", {1}, periodic("cos(real($0))")},
    {"Cosh", {1}, costly("cosh(real($0))")},
    {"Divide",
     {1},
     divide,
     "Integers round toward zero, as on the CPU, or down where a Floor follows. Dividing one "
     "by zero gives zero."},
    {"Elu",
     {1},
     [](const Op& op) {
         return map(costly("$0 > 0 ? $0 : $1 * expm1($0)"),
                    {op[0], literal_like(op[0], op.real("alpha"))});
     }},
    {"Equal", {1}, Scalar::Equal},
    {"Erf", {1}, Scalar::Erf},
    {"ErfInv", {17}, costly("erfinv(real($0))")},
    {"Exp", {1}, Scalar::Exp},
    {"Floor", {1}, [](const Op& op) { return rounded(op[0], Scalar::Floor); }},
    {"FloorMod", {1}, Scalar::FloorMod},
    {"Gelu", {2, 7}, gelu},
    {"Greater", {1}, Scalar::Greater},
    {"GreaterEqual", {1}, Scalar::GreaterEqual},
    {"HSigmoid", {5}, "hard_sigmoid($0)"},
    {"HSwish", {4}, "$0 * hard_sigmoid($0)"},
    {"HardSigmoid", {1}, with_scalars("clamp($T($0 * $1 + $2), $T(0), $T(1))")},
    {"Identity", {16}, [](const Op& op) { return op[0]; }},
    {"IsFinite", {10}, "isfinite($0)"},
    {"IsInf", {10}, is_inf},
    {"IsNaN", {10}, Scalar::IsNan},
    {"Less", {1}, Scalar::Less},
    {"LessEqual", {1}, Scalar::LessEqual},
    {"Log", {1}, Scalar::Log},
    {"LogicalAnd", {1}, Scalar::LogicalAnd},
    {"LogicalNot", {1}, Scalar::LogicalNot},
    {"LogicalOr", {1}, Scalar::LogicalOr},
    {"LogicalXor", {2}, Scalar::NotEqual},
    {"Maximum", {1}, Scalar::Maximum},
    {"Minimum", {1}, Scalar::Minimum},
    {"Mish", {4}, costly("$0 * tanh(softplus($0))")},
    {"Mod", {1}, Scalar::Mod},
    {"Multiply", {1}, Scalar::Multiply},
    {"Negative", {1}, Scalar::Negative},
    {"NotEqual", {1}, Scalar::NotEqual},
    {"PRelu", {1}, prelu},
    {"Power", {1}, Scalar::Power},
    {"Relu", {1}, Scalar::Relu},
    {"Round",
     {5},
     [](const Op& op) {
         return rounded(op[0],
                        stepwise(op.choice("mode") == "half_to_even" ? "rint($0)" : "round($0)"));
     }},
    {"Select", {1}, Scalar::Select},
    {"Selu", {1}, with_scalars(costly("$2 * ($0 > 0 ? $0 : $1 * expm1($0))"))},
    {"Sigmoid", {1}, costly("sigmoid(real($0))")},
    {"Sign", {1}, "sign($0)"},
    {"Sin", {1}, periodic("sin(real($0))")},
    {"Sinh", {1}, costly("sinh(real($0))")},
    {"SoftPlus", {4}, costly("softplus($0)")},
    {"SoftSign", {9}, "$0 / (1 + fabs($0))"},
    {"Sqrt", {1}, Scalar::Sqrt},
    {"SquaredDifference", {1}, "square(subtract($0, $1))"},
    {"Subtract", {1}, Scalar::Subtract},
    {"Swish",
     {4},
     [](const Op& op) {
         return with_scalars(costly(op.has(1) ? "$0 * sigmoid($0 * $1)" : "$0 * sigmoid($0)"))(op);
     }},
    {"Tan", {1}, periodic("tan(real($0))")},
    {"Tanh", {1}, Scalar::Tanh},
    {"Xor", {1}, Scalar::NotEqual},
});

} // namespace
} // namespace ov::nvidia_gpu
