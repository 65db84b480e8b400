// Tensors whose axes have names, and their products in Einstein's notation.
#pragma once

#include "ir/graph.hpp"

namespace ov::nvidia_gpu {

using Labels = std::vector<int32_t>;

/// No label repeats, and a label has one extent wherever it appears.
struct Labelled {
    Value value;
    Labels labels;

    Dims extents(const Labels& of) const;
    /// With its axes in this order.
    Value arranged(const Labels& order) const;
    /// Summed over every other label.
    Labelled keeping(const Labels& kept) const;
};

/// The labels that are in `others`, in their own order, and those that are not.
Labels among(const Labels& labels, const Labels& others);
Labels except(const Labels& labels, const Labels& others);

/// The product, summed over the labels that are not kept.
Labelled contract(Labelled a, Labelled b, const Labels& kept);

} // namespace ov::nvidia_gpu
