// Reductions, and the normalisations that are made of them.
#include "lowering/table.hpp"

namespace ov::nvidia_gpu {
namespace {

template <class Function> auto reduction(Function function) {
    return [function](const Op& op) {
        // PyTorch gives a scalar the axes 0 and -1.
        const Axes axes = op[0].rank() == 0 ? Axes() : op.axes(1, op[0].rank());
        const Value kept = function(op[0], axes);
        return op.flag("keep_dims") ? kept : squeeze(kept, axes);
    };
}

auto reduction_by(Reduce::Kind kind) {
    return reduction([kind](Value x, const Axes& axes) { return reduce(kind, x, axes); });
}

Value square(Value x) { return x * x; }

/// Channels-last data of which `x` has the groups of channels as its second axis, or null.
Value channels_last_source(Value x, const Axes& axes) {
    const Value base = base_of(x);
    if (x.rank() < 3 || base.rank() < 3 || axes != axis_range(2, x.rank()) ||
        base.dim(0) != x.dim(0) || count(base.dims()) != count(x.dims()) ||
        !x.dim(1).is_constant() || x.dim(1) == 0 || !base.dim(-1).is_constant() ||
        base.dim(-1) % x.dim(1) != 0)
        return {};
    return base != x && reshape(move_axis(base, base.rank() - 1, 1), x.dims()) == x ? base
                                                                                    : Value();
}

Value standardise(Value given, Axes axes, double epsilon, bool inside_root = true) {
    // Between convolutions, a group norm stays channels-last.
    const Value source = channels_last_source(given, axes);
    Value x = given;
    if (source) {
        const size_t last = source.rank() - 1;
        x = reshape(source, join(part(source.dims(), 0, last),
                                 {given.dim(1), source.dim(last) / given.dim(1)}));
        axes = join(axis_range(1, last), {last + 1});
    }
    const Value centre = mean(x, axes), variance = mean(square(x - centre), axes);
    const Value scale = 1.0 / (inside_root ? sqrt(variance + epsilon) : sqrt(variance) + epsilon);
    if (!source)
        return (x - centre) * scale;
    const auto spread = [&](Value v) { return reshape(broadcast(v, x.dims()), source.dims()); };
    const Value normal = (source - spread(centre)) * spread(scale);
    return reshape(move_axis(normal, source.rank() - 1, 1), given.dims());
}

Value mvn(const Op& op) {
    const Value x = op[0];
    Axes axes;
    if (op.version() == 6) {
        axes = op.axes(1, x.rank());
    } else {
        const std::vector<int64_t> listed = op.integers("reduction_axes");
        axes = listed.empty() ? axis_range(op.flag("across_channels") ? 1 : 2, x.rank())
                              : Axes(listed.begin(), listed.end());
    }
    if (!op.flag("normalize_variance"))
        return x - mean(x, axes);
    return standardise(x, axes, op.real("eps"),
                       op.version() == 2 || op.choice("eps_mode") == "inside_sqrt");
}

Value group_normalization(const Op& op) {
    const Value x = op[0];
    const int64_t groups = op.integer("num_groups");
    const Value grouped =
        reshape(x, join({x.dim(0), groups, x.dim(1) / groups}, part(x.dims(), 2)));
    const Value normal = standardise(grouped, axis_range(2, grouped.rank()), op.real("epsilon"));
    return reshape(normal, x.dims()) * along(op[1], 1, x.rank()) + along(op[2], 1, x.rank());
}

Value normalize_l2(const Op& op) {
    const Value total = sum(square(op[0]), op.axes(1, op[0].rank()));
    const Value epsilon = literal_like(total, op.real("eps"));
    return op[0] / sqrt(op.choice("eps_mode") == "add" ? total + epsilon : maximum(total, epsilon));
}

Axes axis_attribute(const Op& op) {
    return op[0].rank() == 0 ? Axes() : Axes{normal_axis(op.integer("axis"), op[0].rank())};
}

const RowGroup rows({
    {"GroupNormalization", {12}, group_normalization},
    {"LogSoftmax", {5}, [](const Op& op) { return log_softmax(op[0], axis_attribute(op)); }},
    {"MVN", {2, 6}, mvn},
    {"NormalizeL2", {1}, normalize_l2},
    {"ReduceL1", {4}, reduction([](Value x, const Axes& axes) {
         return sum(map(Scalar::Abs, {x}), axes);
     })},
    {"ReduceL2", {4}, reduction([](Value x, const Axes& axes) {
         return sqrt(sum(square(x), axes));
     })},
    {"ReduceLogicalAnd", {1}, reduction_by(Reduce::Min)},
    {"ReduceLogicalOr", {1}, reduction_by(Reduce::Max)},
    {"ReduceMax", {1}, reduction_by(Reduce::Max)},
    {"ReduceMean", {1}, reduction(mean)},
    {"ReduceMin", {1}, reduction_by(Reduce::Min)},
    {"ReduceProd", {1}, reduction_by(Reduce::Product)},
    {"ReduceSum", {1}, reduction_by(Reduce::Sum)},
    {"Softmax", {1, 8}, [](const Op& op) { return softmax(op[0], axis_attribute(op)); }},
});

} // namespace
} // namespace ov::nvidia_gpu
