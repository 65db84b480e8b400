#include "schedule/schedule.hpp"

#include "ir/strided.hpp"
#include "schedule/accesses.hpp"
#include "schedule/transposition.hpp"

namespace ov::nvidia_gpu {
namespace {

constexpr int usual_threads = 128, most_threads = 1024, warp = 32;

/// A team is a part of a warp, or a whole block.
Schedule in_teams(Schedule::Kind kind, int width, int team, const Expr& teams) {
    const int threads = team > warp ? team : usual_threads;
    return {kind, width, team, threads, ceil_div(teams, threads / team)};
}

Axes long_axes(const Dims& dims) {
    return those(axis_range(0, dims.size()), [&](size_t axis) { return dims[axis] != 1; });
}

class Scheduler {
public:
    Scheduler(const Step& step, const Storage& storage, const Gpu& gpu)
        : step_(step), storage_(storage), gpu_(gpu), outer_(row_positions(step)),
          space_(join(outer_, part(step.row, 0, step.row.size() - (step.group_width() > 1)))),
          probe_(step, space_), accesses_(large_accesses()), widest_(widest_pack()) {}

    std::vector<Schedule> run() {
        if (step_.row_reductions.empty())
            return pointwise();
        const Axes kept = long_axes(outer_);
        const auto runs_along = [&](size_t axis) {
            return any_of(accesses_,
                          [&](auto& one) { return std::abs(probe_.stride(one, axis)) == 1; });
        };
        constexpr size_t most_column_reductions = 8;
        if (step_.group_width() > 1 ||
            (!kept.empty() && runs_along(kept.back()) && !runs_along(space_.size() - 1) &&
             step_.row_reductions.size() <= most_column_reductions))
            return {columns(kept.back())};
        return rows();
    }

private:
    /// Over the indices of the root's rows, and then those along them.
    std::vector<Access> large_accesses() const {
        const Coordinates row_at = indices(outer_);
        Coordinates along = part(indices(space_), outer_.size()), at = row_at;
        if (step_.group_width() > 1)
            along.push_back(row_at.back() % step_.group_width());
        for (size_t k = 0; k < step_.row_axes.size(); ++k)
            at[step_.row_axes[k]] = along[k];
        std::vector<Access> found;
        for (Value output : join({step_.root}, step_.side_outputs))
            found = join(found, probe_.of(output, at));
        for (const auto& [v, site] : step_.row_reductions) {
            Coordinates term = substitute(site, row_at);
            for (size_t k = 0; k < along.size(); ++k)
                term[v.as<Reduce>()->axes[k]] = along[k];
            found = join(found, probe_.of(v.input(0), term));
        }
        return found;
    }

    /// As many as fill 16 bytes of the narrowest large tensor. Beside one of 4-byte elements, that
    /// would leave gaps in a warp's accesses, which only a row's need of few threads excuses.
    int widest_pack() const {
        std::set<size_t> sizes{storage_.of(step_.root).size()};
        for (Value input : step_.inputs)
            if (typical_count(input.dims()) >= typical_count(step_.root.dims()))
                sizes.insert(storage_.of(input).size());
        const size_t size = step_.row_reductions.empty() && sizes.count(4) ? 4 : *sizes.begin();
        return std::min<int>(16 / size, 8);
    }

    int width_dividing(const Expr& elements) const {
        int width = widest_;
        while (!divisible(elements, width))
            width /= 2;
        return width;
    }

    /// Whether all large tensors are passed through in the order of their memory.
    bool is_flat() {
        const size_t rank = outer_.size();
        const Axes own = long_axes(step_.root.dims());
        const Values outputs = join({step_.root}, step_.side_outputs);
        return !step_.anchor && !step_.root.as<Dequantize>() &&
               part(own, own.size() - step_.row_axes.size()) == step_.row_axes &&
               all_of(outputs, [](Value v) { return destination_of(v).dims == v.dims(); }) &&
               all_of(accesses_, [&](const Access& access) {
                   return probe_.is_in_order(access, axis_range(0, rank + step_.row.size()));
               });
    }

    std::vector<Schedule> pointwise() {
        if (const auto tiles = tiles_for(step_, storage_, gpu_, widest_))
            return {*tiles};
        const Expr elements = count(outer_);
        const int width = width_dividing(elements);
        const Schedule plain = in_teams(Schedule::Pointwise, width, 1, elements / width);
        constexpr int64_t one_wave = 16384;
        if (width == widest_ || provably_at_least(one_wave, elements) || !is_flat())
            return {plain};
        // A dynamic size may be the largest that the binding serves, and another leave more over.
        const int64_t left_over = (elements % widest_).constant().value_or(widest_ - 1);
        Schedule peeled = in_teams(Schedule::Pointwise, widest_, 1, elements / widest_ + left_over);
        peeled.is_peeled = true;
        return {peeled, plain};
    }

    /// Enough for two to four blocks on each multiprocessor, but at most `most`. Each block of a
    /// norm reads the partial results of all that share its rows, so there few should.
    Expr chunks_for(const Expr& blocks, const Expr& most) const {
        const Expr wanted =
            ceil_div((step_.row_axes.empty() ? 4 : 2) * gpu_.multiprocessors, max(blocks, 1));
        return max(less(blocks, 2 * gpu_.multiprocessors) * min(wanted, most), 1);
    }

    Schedule rows_in_teams(int width, bool is_peeled, int team) const {
        const Expr length = count(step_.row), rows = count(outer_);
        Schedule schedule = in_teams(Schedule::Rows, width, team, rows);
        schedule.is_peeled = is_peeled;
        // One block takes about as long for this as a further launch does.
        constexpr int64_t shortest_split = 16384;
        if (team > warp)
            schedule.chunks =
                chunks_for(rows, at_least(length, shortest_split) * (length / (team * width)));
        schedule.blocks = schedule.blocks * schedule.chunks;
        return schedule;
    }

    std::vector<Schedule> rows_of_width(int width, bool is_peeled) const {
        constexpr int long_team = 256;
        const Expr length = count(step_.row);
        if (!length.is_constant()) {
            Schedule in_warps = rows_in_teams(width, is_peeled, warp);
            in_warps.suits = at_least(4 * warp * width, length);
            if (in_warps.suits == 1)
                return {in_warps};
            return {in_warps, rows_in_teams(width, is_peeled, long_team)};
        }
        // Where a block can hold the row, each pack has a thread.
        const int64_t packs =
            std::max<int64_t>(length.constant_term() / width, is_peeled ? 2 * width : 1);
        const int team = packs > most_threads ? long_team
                         : packs > warp       ? (packs + warp - 1) / warp * warp
                                              : power_of_two_from(packs, warp);
        Schedule schedule = rows_in_teams(width, is_peeled, team);
        return {packs > most_threads && schedule.chunks == 1
                    ? rows_in_teams(width, is_peeled, most_threads)
                    : schedule};
    }

    std::vector<Schedule> rows() {
        const Expr length = count(step_.row);
        const int width = width_dividing(length);
        const std::vector<Schedule> plain = rows_of_width(width, false);
        constexpr int64_t shortest_peeled = 64;
        if (width == widest_ || provably_at_least(shortest_peeled, length) || !is_flat())
            return plain;
        return join(rows_of_width(widest_, true), {plain.back()});
    }

    Schedule columns(size_t innermost) const {
        constexpr int most_team = 64, block = 256, sector = 32;
        const int group = step_.group_width(), width = width_dividing(outer_[innermost]);
        const Expr packs = count(outer_) / width, depth = count(step_.row) / group;
        // A dynamic batch is often 1.
        const double fewest_packs =
            typical_count(those(outer_, [](const Expr& e) { return e.is_constant(); })) / width;
        // A block has whole groups, and whole sectors of memory.
        const int pack_bytes = 16 * width / widest_;
        const int fewest =
            std::lcm(std::lcm(group, width) / width, group > sector ? 1 : sector / pack_bytes);
        constexpr int64_t shortest_split = 512;
        // Long stretches of a line suit the memory, and short ones give blocks without chunks.
        const bool needs_blocks =
            !step_.row_axes.empty() || !provably_at_least(depth, shortest_split);
        int lanes = fewest;
        while (lanes * pack_bytes < 128 && 2 * lanes <= block / 4 &&
               (!needs_blocks || fewest_packs / lanes >= gpu_.multiprocessors))
            lanes *= 2;
        lanes = std::min<int64_t>(lanes, packs.constant().value_or(lanes));
        const int team = std::clamp<int64_t>(
            depth.constant().value_or(block) / 2, 1,
            std::clamp(block / lanes, 1,
                       needs_blocks && step_.row_axes.empty() ? most_team : block));
        Schedule schedule{Schedule::Columns, width, team, (lanes * team + warp - 1) / warp * warp,
                          ceil_div(packs, lanes)};
        schedule.lanes = lanes;
        schedule.chunks =
            chunks_for(schedule.blocks, at_least(depth, shortest_split) * (depth / (2 * team)));
        schedule.blocks = schedule.blocks * schedule.chunks;
        return schedule;
    }

    const Step& step_;
    const Storage& storage_;
    const Gpu& gpu_;
    const Dims outer_, space_;
    AccessProbe probe_;
    const std::vector<Access> accesses_;
    const int widest_;
};

} // namespace

int power_of_two_from(int64_t least, int most) {
    int power = 1;
    while (power < least && power < most)
        power *= 2;
    return power;
}

std::vector<Schedule> generic_schedules(const Step& step, const Storage& storage, const Gpu& gpu) {
    // An empty tensor is never launched, and its coordinates would divide by zero.
    if (count(step.root.dims()) == 0)
        return {in_teams(Schedule::Pointwise, 1, 1, 0)};
    return Scheduler(step, storage, gpu).run();
}

Dims row_positions(const Step& step) {
    Dims dims = step.root.dims();
    for (size_t axis : step.row_axes)
        dims[axis] = 1;
    return dims;
}

std::vector<Expr> index_ranges(const Step& step) {
    std::set<Expr> ranges;
    for (Value v : join(step.all_members(), Values(step.inputs.begin(), step.inputs.end())))
        ranges.insert(count(destination_of(v).dims));
    return {ranges.begin(), ranges.end()};
}

} // namespace ov::nvidia_gpu
