// Non-maximum suppression, over one row of scores for each image and class.
#pragma once

#include "core/flat_grid.cuh"
#include "ops/overlap.cuh"

struct SuppressionSettings {
    /// A box stays while its score is above the floor, and its overlap not above the limit.
    f32 score_floor, overlap_limit;
    /// The sigma of soft suppression, if it is positive.
    f32 softness;
    /// Shrinks the overlap limit after each choice, while that is above a half.
    f32 eta;
};

struct Contender {
    u32 box;
    f32 score;
    /// The largest with any chosen box.
    f32 overlap;
};

/// One block takes each row. A thread keeps a list of its own boxes that are still in the running,
/// so nothing is sorted, and a round costs only as much as there are contenders left. The result
/// holds each chosen box and the bits of its score, and after those -1 and -inf.
template <class Box, int Threads>
DEVICE void suppress_greedily(i32* result, const f32* coordinates, const f32* scores,
                              const f32* numbers, void* scratch, i64 classes, i64 length, i64 most,
                              i64 image_stride, i64 class_stride) {
    const i64 row = blockIdx.x;
    const Box* boxes = reinterpret_cast<const Box*>(coordinates) + row / classes * image_stride +
                       row % classes * class_stride;
    auto settings = *reinterpret_cast<const SuppressionSettings*>(numbers);
    Contender* list = static_cast<Contender*>(scratch) + row * length + threadIdx.x;
    const auto write = [&](i64 rank, i32 box, f32 score) {
        store(result + 2 * (row * most + rank), Pack<i32, 2>{{box, __float_as_int(score)}});
    };

    i64 held = 0;
    f32 best_score = -infinity();
    u32 best_box = highest<u32>();
    const auto offer = [&](Contender contender) {
        if (!(contender.score > settings.score_floor) || contender.overlap > settings.overlap_limit)
            return;
        list[held++ * Threads] = contender;
        if (contender.score > best_score) {
            best_score = contender.score;
            best_box = contender.box;
        }
    };
    for (i64 k = threadIdx.x; k < length; k += Threads)
        offer({u32(k), scores[row * length + k], -infinity()});

    i64 rank = 0;
    for (; rank < most; ++rank) {
        const f32 top_score = reduce_row<Max, Threads>(best_score);
        if (top_score == -infinity())
            break;
        const u32 top = reduce_row<Min, Threads>(best_score == top_score ? best_box : ~0u);
        if (threadIdx.x == 0)
            write(rank, i32(top), top_score);
        if (settings.eta < 1 && settings.overlap_limit > 0.5f)
            settings.overlap_limit *= settings.eta;

        const Box chosen = boxes[top];
        const i64 before = held;
        held = 0;
        best_score = -infinity();
        for (i64 k = 0; k < before; ++k) {
            Contender contender = list[k * Threads];
            if (contender.box == top)
                continue;
            const f32 overlap = chosen.overlap(boxes[contender.box]);
            contender.overlap = fmaxf(contender.overlap, overlap);
            if (settings.softness > 0)
                contender.score *= expf(-0.5f / settings.softness * overlap * overlap);
            offer(contender);
        }
    }
    for (rank += threadIdx.x; rank < most; rank += Threads)
        write(rank, -1, -infinity());
}

/// Matrix NMS over rows in descending order, where a score of -inf is no box. The first pass leaves
/// each box's largest overlap with a better one in the scratch, and the second decays the scores.
template <class Box, bool Gaussian>
DEVICE void decay_scores(f32* result, const f32* coordinates, const f32* scores, const f32* sigma,
                         void* scratch, i64 length, i64 total, i64 pass) {
    const i64 own = thread_number();
    if (own >= total)
        return;
    const Box* boxes = reinterpret_cast<const Box*>(coordinates);
    f32* largest = static_cast<f32*>(scratch);
    const i64 first = scores[own] == -infinity() ? own : own - own % length;
    f32 worst = 0, decay = 1;
    for (i64 k = first; k < own; ++k) {
        const f32 overlap = boxes[own].overlap(boxes[k]);
        if (pass == 0)
            worst = fmaxf(worst, overlap);
        else if (Gaussian)
            decay = fminf(decay, expf((largest[k] * largest[k] - overlap * overlap) * *sigma));
        else
            decay = fminf(decay, (1 - overlap) / (1 - largest[k] + 1e-10f));
    }
    if (pass == 0)
        largest[own] = worst;
    else
        result[own] = scores[own] * decay;
}
