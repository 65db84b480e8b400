// How a step's work is spread over the threads of a kernel.
#pragma once

#include "ir/storage.hpp"
#include "schedule/fusion.hpp"
#include "support/gpu.hpp"

namespace ov::nvidia_gpu {

/// The root as [batch, across, along], where some operands lie in memory with `across` innermost.
struct Transposition {
    /// A value that a block computes in that order, into shared memory.
    struct Staged {
        Value value;
        /// Those on the way from the root to it.
        Values views;
    };
    std::vector<Staged> staged;
    /// The first of the root's axes in `across`, and in `along`.
    size_t across_axis, along_axis;
    /// The extents of a tile.
    int across, along;
    int across_width;
};

struct Schedule {
    enum Kind {
        /// Each thread computes one pack of the result.
        Pointwise,
        /// The same, after a tile of the transposed operands has passed through shared memory.
        Tiles,
        /// A team takes each row of the step's reductions, with its packs along the row.
        Rows,
        /// A team takes each pack of neighbouring rows.
        Columns
    } kind;
    /// How many neighbouring elements a thread loads at once: a pack.
    int width;
    int team;
    int threads;
    Expr blocks;
    /// Whether the width need not divide the work. Elements outside whole and aligned packs are
    /// then taken one by one. Such a kernel serves only shapes in which no dynamic extent
    /// broadcasts.
    bool is_peeled = false;
    /// The shapes for which it is better than the next.
    Expr suits = 1;
    /// So many blocks share each row. Above 1, each pass over the row is a launch.
    Expr chunks = 1;
    /// How many teams of `Columns` a block has, whose threads take turns.
    int lanes = 1;
    Transposition transposition = {};
};

int power_of_two_from(int64_t least, int most);

/// For the step without its companions, in order of preference. The last suits all shapes, and is
/// not peeled. An anchor counts as its `plain_form`.
std::vector<Schedule> generic_schedules(const Step& step, const Storage& storage, const Gpu& gpu);

/// The root's extents, with 1 along its rows.
Dims row_positions(const Step& step);

/// The element counts that a kernel's index type must hold.
std::vector<Expr> index_ranges(const Step& step);
/// Half of what the type holds, so that a position less its constant part fits it too.
constexpr int64_t largest_32_bit_range = 1 << 30;

} // namespace ov::nvidia_gpu
