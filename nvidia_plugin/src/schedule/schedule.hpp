// How a step's work is spread over the threads of a kernel.
#pragma once

#include "ir/storage.hpp"
#include "schedule/fusion.hpp"

namespace ov::nvidia_gpu {

struct Schedule {
    enum Kind {
        /// Each thread computes one pack of the result.
        Pointwise,
        /// A team takes each row of the step's reductions.
        Rows
    } kind;
    /// How many neighbouring elements a thread loads at once: a pack.
    int width;
    int team;
    int threads;
    Expr blocks;
};

int power_of_two_from(int64_t least, int most);

/// For the step without its companions. An anchor counts as its `plain_form`.
Schedule generic_schedule(const Step& step, const Storage& storage);

/// The root's extents, with 1 along its rows.
Dims row_positions(const Step& step);

/// The element counts that a kernel's index type must hold.
std::vector<Expr> index_ranges(const Step& step);
/// Half of what the type holds, so that a position less its constant part fits it too.
constexpr int64_t largest_32_bit_range = 1 << 30;

} // namespace ov::nvidia_gpu
