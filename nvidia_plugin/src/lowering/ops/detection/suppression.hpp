// Non-maximum suppression, and lists of the boxes that it keeps.
#pragma once

#include <cmath>

#include "lowering/ops/detection/boxes.hpp"

namespace ov::nvidia_gpu {

/// The score of something that is not a box.
constexpr double no_score = -HUGE_VAL;

/// `scores` where the condition holds.
inline Value scores_where(Value condition, Value scores) {
    return select(condition, scores, literal_like(scores, no_score));
}
inline Value scores_above(Value floor, Value scores) {
    return scores_where(test(Scalar::Greater, {scores, floor}), scores);
}
inline Value is_scored(Value scores) {
    return test(Scalar::Greater, {scores, literal_like(scores, no_score)});
}
/// Scores are [image, class, box]. Drops those of one class.
Value without_class(Value scores, int64_t dropped);
/// The floor that scores equal to this threshold are still above.
inline double just_below(double threshold) { return std::nextafter(float(threshold), -HUGE_VALF); }
/// Attributes write a negative number for no limit.
inline Expr limited(const Expr& extent, int64_t limit) {
    return limit < 0 ? extent : min(extent, std::min(limit, int64_t(largest_extent)));
}

/// Boxes that were picked, in a list of any shape. Some entries are empty.
struct Detections {
    Value image, label, box, score;

    Value found() const { return is_scored(score); }
    /// The entries at these positions of the last axis. A position past its end gives an empty one.
    Detections at(Value positions) const;
    Detections reshaped(const Dims& dims) const;
    Detections flattened() const { return reshaped({count(score.dims())}); }
    Detections sorted_by(Value keys, Order order) const { return at(ranking(keys, order)); }
    /// The best of each image, in descending order: [image, at most `limit`].
    Detections best_per_image(int64_t limit) const;
    /// A list of this length with the entries that are not empty, in their order.
    Detections packed(const Expr& length) const;
    /// The same, with just as many entries as there are.
    Detections packed(const Op& op) const { return packed(true_count(op, flat(found()))); }
    /// Each entry's row of boxes [image or 1, class or 1, box, coordinate].
    Value coordinates(Value boxes) const;
    /// `fields` has the list's axes first. Empty entries become `filler`.
    Value filled(Value fields, double filler) const;
};

/// All entries of scores [image, class, box] that are above the floor, cut to the best of each row.
Detections best_per_class(Value scores, Value floor, int64_t limit);

struct Suppression {
    /// Its name in kernels/ops/overlap.cuh.
    const char* box_kind;
    /// Scalars: see kernels/ops/suppression.cuh.
    Value score_floor, overlap_limit;
    /// How many boxes of a class take part, and how many it keeps.
    int64_t contenders = -1;
    std::optional<Expr> most = {};
    Value softness = {};
    double eta = 1;
};

void require_a_box_for_each_score(Value boxes, Value scores);

/// Gives [image, class, rank], from boxes and scores as above.
Detections suppress(Value boxes, Value scores, const Suppression& how);

} // namespace ov::nvidia_gpu
