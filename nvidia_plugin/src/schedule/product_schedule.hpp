// How a product's work is spread over the GPU. The fields are the template arguments of the kernels
// in kernels/gemm/.
#pragma once

#include "passes/own_products.hpp"
#include "schedule/samples.hpp"
#include "support/gpu.hpp"

namespace ov::nvidia_gpu {

struct FusedProduct;

struct ProductSchedule {
    enum Kind { Vector, Tiles, Narrow } kind;
    /// It serves up to so many rows, and is timed at `sample`, if a valid one is known.
    int64_t most_rows = 0;
    std::optional<Sample> sample = {};

    Expr blocks = 0;
    int threads = 128, shared_bytes = 0;
    /// The rows of a block, or in a narrow product, of a thread.
    int rows = 1;
    /// How many neighbouring elements a thread takes at once.
    int data_width = 1, weight_width = 1, result_width = 1;
    /// Whether a block computes its rows of the data into shared memory first.
    bool staged = false;

    int team = 0, batch = 0;
    int columns = 0, parts = 1, step_bytes = 0, stages = 0, split = 1;
};

/// One for each number of rows among the samples that one of our kernels takes.
std::vector<ProductSchedule> schedules_for(const FusedProduct& fused,
                                           const std::vector<Sample>& samples, const Gpu& gpu);

} // namespace ov::nvidia_gpu
