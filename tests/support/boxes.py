"""Seeded boxes, and non-maximum suppression in NumPy."""

import numpy as np


def uniform(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).random(shape, np.float32)


def random_boxes(*shape, extent=1.0):
    """Corners, the lower one first, of boxes that often overlap."""
    low = uniform(*shape, 2) * 0.6
    return np.concatenate([low, low + 0.1 + 0.3 * uniform(*shape, 2, seed=1)], -1) * extent


def upright_overlap(box, others):
    sides = np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])
    shared = sides.clip(0).prod(1)
    return shared / ((box[2:] - box[:2]).prod() + (others[:, 2:] - others[:, :2]).prod(1) - shared)


def suppress(boxes, scores, most, limit, floor, sigma=0.0, overlap=upright_overlap):
    """Rows of (image, class, box), and their scores."""
    chosen = []
    for image, label in np.ndindex(scores.shape[:2]):
        left = np.flatnonzero(scores[image, label] > floor)
        current, own = scores[image, label].astype(np.float64), boxes[image].astype(np.float64)
        for _ in range(most):
            if not left.size:
                break
            best = left[current[left].argmax()]
            chosen.append((image, label, best, current[best]))
            overlaps = overlap(own[best], own[left])
            if sigma:
                current[left] *= np.exp(-0.5 * overlaps**2 / sigma)
            left = left[(left != best) & (overlaps <= limit) & (current[left] > floor)]
    table = np.reshape(chosen, (-1, 4))
    return table[:, :3].astype(np.int64), table[:, 3]
