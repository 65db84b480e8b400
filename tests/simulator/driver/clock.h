// What work adds to its stream's clock, in nanoseconds. It is an estimate for an H100 from counts
// and published figures, good for ranking two plans. It measures nothing.
#pragma once

#include <algorithm>
#include <cstdint>

namespace sim {

constexpr double multiprocessors = 132, instructions_per_nanosecond = 0.9;
// In bytes for each nanosecond.
constexpr double memory_speed = 2900, cache_speed = 4000, speed_of_one_multiprocessor = 67;

struct KernelCounts {
    double blocks = 0, warps_per_block = 0;
    // Of all warps, and the bytes of global memory that their lanes access.
    double instructions = 0, accessed_bytes = 0;
    // Each byte once.
    double distinct_bytes = 0;
};

inline int64_t kernel_time(const KernelCounts& k, bool is_launched_ahead) {
    const double in_turn = std::max(k.blocks / multiprocessors, 1.0);
    const double of_one_warp = k.instructions / (k.blocks * k.warps_per_block);
    // Four schedulers share a multiprocessor's warps. Its cache serves what its lanes share.
    const double issuing = of_one_warp * std::max(in_turn * k.warps_per_block / 4 / 2, 1.0) /
                           instructions_per_nanosecond;
    const double by_one_block = std::min(k.accessed_bytes / k.blocks, k.distinct_bytes);
    return (is_launched_ahead ? 400 : 1100) +
           std::max({issuing, k.distinct_bytes / memory_speed,
                     by_one_block / speed_of_one_multiprocessor});
}

// The fit to NVIDIA's table of small matmuls. `rank` tells a library's algorithms apart.
inline int64_t library_time(double weight_bytes, double other_bytes, double depth,
                            double operations, int rank) {
    return 2850 + weight_bytes * 270e-6 + other_bytes / cache_speed + depth * 0.54 +
           operations * 480e-9 + (rank - 2) * 100;
}

// FlashAttention-3 takes 11 µs at the least, and reaches about 600 TFLOP/s.
inline int64_t attention_time(double operations) { return 11000 + operations / 600e3; }

} // namespace sim
