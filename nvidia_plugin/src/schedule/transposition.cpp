#include "schedule/transposition.hpp"

#include "schedule/accesses.hpp"

namespace ov::nvidia_gpu {
namespace {

/// Finds the largest parts of a step that read only across the root's rows.
class Stager {
public:
    explicit Stager(const Step& step) : dims_(step.root.dims()), probe_(step, dims_) {
        for (Value output : join({step.root}, step.side_outputs))
            visit(output, indices(dims_), {});
    }

    std::vector<Transposition::Staged> staged;
    std::optional<Access> first;
    /// The axis of the root along which `first` is contiguous.
    size_t axis = 0;

    /// The first of the axes that lie together with `axis` in memory.
    size_t first_axis() {
        size_t start = axis;
        while (start > 0 &&
               (dims_[start - 1] == 1 || probe_.stride(*first, start - 1) ==
                                             probe_.typical(count(part(dims_, start, axis + 1)))))
            --start;
        return start;
    }

private:
    enum Order { Any, Along, Across };

    Order order_of(const Access& access) {
        size_t last = dims_.size() - 1;
        while (dims_[last] == 1)
            --last;
        if (const int64_t stride = std::abs(probe_.stride(access, last)); stride <= 1)
            return stride == 0 ? Any : Along;
        for (size_t k = last; k-- > 0;)
            if (dims_[k] != 1 && std::abs(probe_.stride(access, k)) == 1 && (!first || k == axis)) {
                first = first.value_or(access);
                axis = k;
                return Across;
            }
        return Any;
    }

    void visit(Value v, const Coordinates& at, Values views) {
        constexpr size_t most_staged = 2;
        if (staged.size() == most_staged || !seen_.emplace(v->id, at).second)
            return;
        const auto orders =
            each(probe_.of(v, at), [&](const Access& one) { return order_of(one); });
        if (!contains(orders, Across))
            return;
        if (!contains(orders, Along))
            return staged.push_back({v, views});
        if (const auto* op = v.as<View>())
            return visit(v.input(0), substitute(op->at, at), join(views, {v}));
        if (v.as<Map>() || v.as<Store>() || v.as<Append>())
            for (Value input : v->inputs)
                visit(input, at, views);
    }

    const Dims& dims_;
    AccessProbe probe_;
    std::set<std::pair<size_t, Coordinates>> seen_;
};

int width_within(const Expr& extent, int tile, int width) {
    while (!divisible(extent, width) || tile % width != 0)
        width /= 2;
    return width;
}

} // namespace

std::optional<Schedule> tiles_for(const Step& step, const Storage& storage, const Gpu& gpu,
                                  int widest) {
    constexpr int side = 32, smallest = 512;
    const Dims& dims = step.root.dims();
    if (step.anchor || (is_static(dims) && typical_count(dims) < 32768))
        return std::nullopt;
    Stager stager(step);
    if (stager.staged.empty())
        return std::nullopt;
    Transposition tile{stager.staged, stager.first_axis(), stager.axis + 1, side, side, 1};
    const Expr across = count(part(dims, tile.across_axis, tile.along_axis)),
               along = count(part(dims, tile.along_axis));
    if (provably_at_least(smallest - 1, across * along))
        return std::nullopt;
    // The tiles of four steps that share a launch must fit the static shared memory.
    int cell_bytes = 0;
    for (const auto& staged : tile.staged)
        cell_bytes += std::max<int>(staged.value.type().size(), 4);
    const bool is_large = !is_static(dims) || typical_count(dims) >= 4096.0 * gpu.multiprocessors;
    const int cells = std::min(8192 / cell_bytes, is_large ? 2048 : 1024);
    const auto rest = [&](int other) { return std::max(cells / other / 8 * 8, 8); };
    if (provably_at_least(side, along) && along.is_constant()) {
        tile.along = along.constant_term();
        tile.across = rest(tile.along);
    } else {
        tile.across = std::min<int64_t>(across.constant().value_or(side), side);
        tile.along = rest(tile.across < side ? tile.across | 1 : side);
    }
    tile.across_width = width_within(
        across, tile.across, std::min<int>(16 / storage.of(stager.first->tensor).size(), 8));
    Schedule schedule{Schedule::Tiles, width_within(along, tile.along, widest), 1, 128,
                      count(part(dims, 0, tile.across_axis)) * ceil_div(across, tile.across) *
                          ceil_div(along, tile.along)};
    schedule.transposition = tile;
    return schedule;
}

} // namespace ov::nvidia_gpu
