#include "ir/scalars.hpp"

#include <cmath>

#include "ir/views.hpp"

namespace ov::nvidia_gpu {
namespace {

Expr sign_of(const Expr& x) { return at_least(x, 0) * 2 - 1; }
Expr truncated_quotient(const Expr& a, const Expr& b) {
    return a * sign_of(a) / (b * sign_of(b)) * sign_of(a) * sign_of(b);
}

#define INTEGERS(result)                                                                           \
    [](const Expr& a, [[maybe_unused]] const Expr& b) -> Expr { return result; }
#define NUMBER(result)                                                                             \
    HostFunction {                                                                                 \
        #result, [](int64_t first, int64_t second) -> int64_t {                                    \
            [[maybe_unused]] const double a = real_from_bits(first), b = real_from_bits(second);   \
            return result;                                                                         \
        }                                                                                          \
    }
#define REALS(result) NUMBER(real_bits(result))

using S = Scalar;
constexpr auto usual = ScalarInfo::Usual, wide = ScalarInfo::Wide,
               sensitive = ScalarInfo::Sensitive, compares = ScalarInfo::Comparison;

// The functions are CUDA's, or those of kernels/core/math.cuh.
const ScalarInfo table[] = {
    {S::Opaque, "", 1, usual},
    {S::OpaqueFunction, "", 4, usual},
    {S::OpaqueStep, "", 1, sensitive},
    {S::OpaqueWave, "", 4, sensitive},
    {S::Convert, "$0", 1, usual, INTEGERS(a), REALS(a)},
    {S::ToInteger, "to_integer<$T>($0)", 1, usual, nullptr,
     NUMBER(std::isnan(a) ? 0 : int64_t(std::clamp(a, -0x1p62, 0x1p62)))},
    {S::RoundToF16, "widen(narrow<f16>($0))", 1, sensitive, nullptr, REALS(ov::float16(a))},
    {S::RoundToBf16, "widen(narrow<bf16>($0))", 1, sensitive, nullptr, REALS(ov::bfloat16(a))},
    // Never folded into the weights: what follows it is computed in every inference.
    {S::Unpack, "$0", 1, usual},
    // The field of the byte $0 that starts at bit $1, and leaves $2 bits of a byte unused.
    {S::BitField, "$T(u8($0) << i32($2 - $1)) >> i32($2)", 1, usual},
    {S::Add, "add($0, $1)", 1, usual, INTEGERS(a + b), REALS(a + b)},
    {S::Subtract, "subtract($0, $1)", 1, usual, INTEGERS(a - b), REALS(a - b)},
    {S::Multiply, "multiply($0, $1)", 1, usual, INTEGERS(a * b), REALS(a * b)},
    {S::Divide, "divide($0, $1)", 2, usual, INTEGERS(truncated_quotient(a, b)), REALS(a / b)},
    {S::FloorDivide, "floor_divide($0, $1)", 2, usual, INTEGERS(a / b)},
    {S::FloorMod, "floor_mod($0, $1)", 2, sensitive, INTEGERS(a % b)},
    {S::Mod, "truncated_mod($0, $1)", 2, sensitive, INTEGERS(a - truncated_quotient(a, b) * b)},
    {S::Minimum, "minimum($0, $1)", 1, usual, INTEGERS(min(a, b)), REALS(std::min(a, b))},
    {S::Maximum, "maximum($0, $1)", 1, usual, INTEGERS(max(a, b)), REALS(std::max(a, b))},
    {S::Negative, "negate($0)", 1, usual, INTEGERS(-a), REALS(-a)},
    {S::Abs, "absolute($0)", 1, usual, INTEGERS(max(a, -a)), REALS(std::abs(a))},
    {S::Equal, "$0 == $1", 1, compares, INTEGERS(equal(a, b)), NUMBER(a == b)},
    {S::NotEqual, "$0 != $1", 1, compares, INTEGERS(1 - equal(a, b))},
    {S::Less, "$0 < $1", 1, compares, INTEGERS(less(a, b)), NUMBER(a < b)},
    {S::LessEqual, "$0 <= $1", 1, compares, INTEGERS(at_least(b, a))},
    {S::Greater, "$0 > $1", 1, compares, INTEGERS(less(b, a)), NUMBER(a > b)},
    {S::GreaterEqual, "$0 >= $1", 1, compares, INTEGERS(at_least(a, b))},
    {S::IsNan, "$0 != $0", 1, usual},
    {S::LogicalAnd, "$0 && $1", 1, usual, INTEGERS(a * b)},
    {S::LogicalOr, "$0 || $1", 1, usual, INTEGERS(max(a, b))},
    {S::LogicalNot, "!$0", 1, usual, INTEGERS(1 - a)},
    {S::Select, "$0 ? $1 : $2", 1, usual},
    {S::Floor, "floor(real($0))", 1, sensitive, nullptr, REALS(std::floor(a))},
    {S::Ceil, "ceil(real($0))", 1, sensitive, nullptr, REALS(std::ceil(a))},
    {S::Sqrt, "sqrt(real($0))", 2, usual, nullptr, REALS(std::sqrt(a))},
    // What a norm or a softmax sums is far larger than what it was made from.
    {S::Power, "power($0, $1)", 2, wide, nullptr, REALS(std::pow(a, b))},
    {S::Exp, "exp(real($0))", 3, wide},
    {S::Log, "log(real($0))", 4, usual},
    {S::Erf, "erf(real($0))", 4, usual},
    {S::Atan, "atan(real($0))", 4, usual},
    {S::Tanh, "tanh(real($0))", 4, usual},
    {S::Relu, "maximum($0, $T(0))", 1, usual, INTEGERS(max(a, 0))},
    {S::GeluErf, "gelu_erf($0)", 6, usual},
    {S::GeluTanh, "gelu_tanh($0)", 6, usual},
};

} // namespace

const ScalarInfo& info(Scalar op) {
    const ScalarInfo& row = table[size_t(op)];
    OPENVINO_ASSERT(row.op == op);
    return row;
}

} // namespace ov::nvidia_gpu
