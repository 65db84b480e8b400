#include "schedule/schedule.hpp"

#include "ir/strided.hpp"

namespace ov::nvidia_gpu {
namespace {

constexpr int usual_threads = 128, most_threads = 1024, warp = 32;

/// As many as fill 16 bytes of the narrowest large tensor, if they divide the work.
int choose_width(const Step& step, const Storage& storage, const Expr& elements) {
    size_t narrowest = storage.of(step.root).size();
    for (Value input : step.inputs)
        if (typical_count(input.dims()) >= typical_count(step.root.dims()))
            narrowest = std::min(narrowest, storage.of(input).size());
    int width = std::min<int>(16 / narrowest, 8);
    while (!divisible(elements, width))
        width /= 2;
    return width;
}

/// A team is a part of a warp, or a whole block.
Schedule in_teams(Schedule::Kind kind, int width, int team, const Expr& teams) {
    const int threads = team > warp ? team : usual_threads;
    return {kind, width, team, threads, ceil_div(teams, threads / team)};
}

} // namespace

int power_of_two_from(int64_t least, int most) {
    int power = 1;
    while (power < least && power < most)
        power *= 2;
    return power;
}

Schedule generic_schedule(const Step& step, const Storage& storage) {
    const Expr elements = count(step.row_reductions.empty() ? step.root.dims() : step.row);
    const int width = choose_width(step, storage, elements);
    if (step.row_reductions.empty())
        return in_teams(Schedule::Pointwise, width, 1, elements / width);
    // Where the row's length is known and a block can hold it, each pack has a thread.
    const int64_t packs = (elements / width).constant().value_or(0);
    const int team = packs == 0 ? usual_threads
                     : packs > warp
                         ? std::min<int64_t>((packs + warp - 1) / warp * warp, most_threads)
                         : power_of_two_from(packs, warp);
    return in_teams(Schedule::Rows, width, team, count(row_positions(step)));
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
