#include "schedule/accesses.hpp"

namespace ov::nvidia_gpu {

AccessProbe::AccessProbe(const Step& step, Dims space)
    : step_(step), space_(std::move(space)),
      evaluate_(std::vector<int64_t>(step.root.graph().symbol_count, typical_extent)) {}

std::vector<Access> AccessProbe::of(Value start, const Coordinates& origin) const {
    std::vector<Access> found;
    std::set<std::pair<size_t, Coordinates>> seen;
    const std::function<void(Value, Coordinates)> visit = [&](Value v, Coordinates at) {
        if (!seen.emplace(v->id, at).second || step_.row_reductions.count(v) ||
            is_too_intricate(at))
            return;
        if (step_.inputs.count(v)) {
            if (typical_count(v.dims()) * 16 >= typical_count(space_))
                found.push_back({v, flatten(at, v.dims())});
        } else if (const auto* op = v.as<View>()) {
            visit(v.input(0), substitute(op->at, at));
        } else if (const auto* op = v.as<Gather>()) {
            visit(v.input(0), substitute(op->at, at));
            for (Value positions : part(v->inputs, 1))
                visit(positions, at);
        } else if (const auto* op = v.as<Piecewise>()) {
            for (size_t k = 0; k < op->at.size(); ++k)
                visit(v.input(k), substitute(op->at[k], at));
        } else if (!is_opaque(v) && !v.as<Dequantize>()) {
            // A reduction's own coordinates are those of its first term.
            for (Value input : v->inputs)
                visit(input, at);
        }
    };
    visit(start, origin);
    return found;
}

int64_t AccessProbe::position(const Access& access, const Coordinates& at) {
    return evaluate_(substitute(access.position, at));
}

int64_t AccessProbe::stride(const Access& access, size_t axis) {
    Coordinates at(space_.size());
    const int64_t first = position(access, at);
    at[axis] = 1;
    return position(access, at) - first;
}

bool AccessProbe::is_in_order(const Access& access, const Axes& axes) {
    const Dims extents = pick(space_, axes);
    for (size_t k = 0; k < axes.size(); ++k)
        if (typical(extents[k]) != 1 &&
            stride(access, axes[k]) != typical(count(part(extents, k + 1))))
            return false;
    return position(access, Coordinates(space_.size())) == 0;
}

} // namespace ov::nvidia_gpu
