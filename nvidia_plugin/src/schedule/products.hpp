// A product with the kernels before and after it, as one of our own kernels computes them.
#pragma once

#include "schedule/fusion.hpp"
#include "schedule/product_schedule.hpp"

namespace ov::nvidia_gpu {

/// A pointwise step whose elements each follow from one result of the product, or from a pair.
struct EpiloguePart {
    /// It reads the product's own inputs in place of its result.
    Step step;
    Values outputs;
    /// The root's axes that run over `columns` columns from the first on. The others are the rows.
    Axes column_axes, row_axes;
    int64_t first_column, columns;
};

struct FusedProduct {
    OwnProduct product;
    /// The step that computes the data, and which of its results others read too.
    std::optional<Step> prologue = {};
    Values prologue_outputs = {};
    std::vector<EpiloguePart> epilogue = {};
    /// The kernel's rows count through these extents, and are these rows of the product.
    Dims row_dims = {};
    Coordinates row_order = {};
    /// How far apart the two columns of a pair are, or 0.
    int64_t distance = 0;
    /// What it needs of the shapes, beyond what the model does.
    std::vector<Expr> conditions = {};
    bool takes_in_others = false;
    /// For ever more rows.
    std::vector<ProductSchedule> schedules = {};
};

/// After each product that may be ours, and the neighbours that it can take in, adds a step that
/// does the work of them all. A tile computes its prologue again for each of its columns' tiles, so
/// if the steps `will_race`, one that leaves the prologue out comes before that.
std::vector<Step> with_products_fused(std::vector<Step> steps, const Graph& graph,
                                      const Storage& storage, const Gpu& gpu, bool will_race);

} // namespace ov::nvidia_gpu
