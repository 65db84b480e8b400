#include "lowering/builders/sample.hpp"

namespace ov::nvidia_gpu {
namespace {

/// With 32 bits of fraction. A real could be stored in 16 bits between kernels, which is too coarse
/// for a position. NaN lies far outside.
Value fixed_point(Value point) {
    return map("to_integer<i64>(($0 > -0x1p30f ? minimum($0, $1) : -$1) * 0x1p32f)",
               {point, literal_like(point, 0x1p30)}, element::i64);
}

/// The element that stands for a position. One past the end makes a gather give zero.
Value bordered(Value position, const Expr& extent, Border border) {
    const auto with = [&](const char* expression, const Expr& number) {
        return map(expression, {position, formula(position.graph(), {}, number)});
    };
    switch (border) {
    case Border::Zeros:
        return with("$0 < 0 ? $1 : $0", extent);
    case Border::Repeat:
        return with("clamp($0, $T(0), $1)", extent - 1);
    case Border::MirrorAtEdges:
        return with("minimum(floor_mod($0, $1), floor_mod(-1 - $0, $1))", extent * 2);
    default:
        return with("minimum(floor_mod($0, $1), floor_mod(-$0, $1))", extent * 2 - 2);
    }
}

} // namespace

Value rounded_to(Value x, Type type) {
    return convert(type.is_real() || !x.type().is_real() ? x : map("round($0)", {x}), type);
}

Value Filter::weight(const std::string& distance, Values operands, Type type) const {
    const std::string d = "fabs($T(" + distance + "))", a = "$" + std::to_string(operands.size());
    if (kind == Linear)
        return map("maximum(1 - " + d + ", $T(0))", operands, type);
    operands.push_back(literal(operands[0].graph(), type, cubic_coefficient));
    // Keys' kernel, in factors so that it is exactly zero at whole distances.
    return map("[]($T d, $T a) { return (d - 1) * (d < 1 ? ((a + 2) * d - 1) * d - 1 : d < 2 ? "
               "a * (d - 2) * (d - 2) : 0); }(" +
                   d + ", " + a + ")",
               operands, type);
}

Value weighted_sum(Value x, const Values& weights, size_t axes) {
    std::string weight = "$1";
    for (size_t k = 2; k <= weights.size(); ++k)
        weight += " * $" + std::to_string(k);
    const Value terms = map(weight + " == 0 ? $T(0) : " + weight + " * $0", join({x}, weights));
    return squeeze(sum(terms, axis_range(0, axes)), axis_range(0, axes));
}

Value sample(Value x, const Dims& dims, const Coordinates& at, const Axes& axes,
             const Values& points, const Filter& filter, Border border) {
    const auto interpolates = [&](Value point) {
        return point.type().is_real() && filter.kind != Filter::Nearest;
    };
    const Dims taps(std::count_if(points.begin(), points.end(), interpolates), filter.taps());
    const Dims wide = join(taps, dims);
    Values positions, weights;
    for (size_t k = 0; k < points.size(); ++k) {
        Value position = points[k];
        if (interpolates(position)) {
            Dims own(wide.size(), 1);
            own[weights.size()] = filter.taps();
            const Value point = fixed_point(position);
            const Value tap =
                formula(x.graph(), own, indices(own)[weights.size()] - (filter.taps() / 2 - 1));
            position = map("($0 >> 32) + $1", {point, tap});
            weights.push_back(filter.weight("$T(u32($0)) * 0x1p-32f - $T(i32($1))", {point, tap},
                                            working_type(x)));
        } else if (position.type().is_real()) {
            position = map("$0 >> 32", {fixed_point(map("rint($0)", {position}))});
        }
        positions.push_back(bordered(position, x.dim(axes[k]), border));
    }
    const Value read = gather(x, wide, substitute(at, indices(dims, taps.size())), axes, positions);
    return weights.empty() ? read : weighted_sum(widened(read), weights, taps.size());
}

} // namespace ov::nvidia_gpu
