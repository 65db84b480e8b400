// What a plan depends on in a GPU.
#pragma once

namespace ov::nvidia_gpu {

struct Gpu {
    /// 90 for compute capability 9.0.
    int architecture = 0;
    int multiprocessors = 0;
    /// The most that a block may opt in to.
    int shared_bytes = 0;
    int l2_bytes = 0;

    /// For a plan without a device: an H100, or a card with the least of its generation.
    static Gpu typical(int architecture) {
        if (architecture == 90)
            return {architecture, 132, 227 << 10, 50 << 20};
        return {architecture, 80, architecture >= 80 ? 99 << 10 : 48 << 10, 4 << 20};
    }

    bool has_clusters_and_dependent_launch() const { return architecture >= 90; }
};

} // namespace ov::nvidia_gpu
