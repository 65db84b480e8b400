import numpy as np
import openvino.opset16 as ops
import pytest
import torch
from torch.nn.functional import embedding_bag

from support import check, random
from support.nodes import node

pytestmark = pytest.mark.parametrize("dynamic", [False, True])

TABLE, WEIGHTS = random(10, 3), random(12)
ROWS = np.array([0, 9, 3, 3, 1, 7, 2, 2, 5, 0, 4, 8])
OFFSETS = np.array([0, 2, 2, 9, 12])


def bags(rows, offsets=None, weights=None, mode="sum"):
    rows, table, offsets, weights = (
        None if x is None else torch.from_numpy(x) for x in (rows, TABLE, offsets, weights)
    )
    return embedding_bag(rows, table, offsets, mode=mode, per_sample_weights=weights).numpy()


def with_default_row(result):
    result[[1, 4]] = TABLE[6]
    return result


def test_bags_by_offsets(dynamic):
    check(
        lambda *x: [
            node("EmbeddingBagOffsetsSum", 3, *x[:3]),
            node("EmbeddingBagOffsetsSum", 3, *x[:3], 6, x[3]),
            node("EmbeddingBagOffsets", 15, *x[:3], -1, reduction="mean"),
        ],
        [TABLE, ROWS, OFFSETS, WEIGHTS],
        [
            bags(ROWS, OFFSETS),
            with_default_row(bags(ROWS, OFFSETS, WEIGHTS)),
            bags(ROWS, OFFSETS, mode="mean"),
        ],
        dynamic=dynamic,
    )


def test_packed_bags(dynamic):
    rows, weights = ROWS.reshape(4, 3), WEIGHTS.reshape(4, 3)
    check(
        lambda *x: [
            node("EmbeddingBagPackedSum", 3, *x),
            node("EmbeddingBagPacked", 15, *x[:2], reduction="mean"),
        ],
        [TABLE, rows, weights],
        [bags(rows, weights=weights), bags(rows, mode="mean")],
        dynamic=dynamic,
    )


def test_segments_sum(dynamic):
    check(
        lambda *x: node("EmbeddingSegmentsSum", 3, *x[:3], 5, 6, x[3]),
        [TABLE, ROWS, np.repeat([0, 2, 3], [2, 7, 3]), WEIGHTS],
        with_default_row(bags(ROWS, OFFSETS, WEIGHTS)),
        dynamic=dynamic,
    )


def test_segment_max(dynamic):
    ids = np.int32([0, 0, 0, 2, 2, 3, 3, 3, 3, 5])

    def expected(segments, empty):
        parts = (TABLE[ids == k] for k in range(segments))
        return np.array([part.max(0) if part.size else [empty] * 3 for part in parts])

    check(
        lambda *x: [
            ops.segment_max(*x, fill_mode="ZERO"),
            ops.segment_max(*x, ops.constant(4), fill_mode="LOWEST"),
        ],
        [TABLE, ids],
        [expected(6, 0), expected(4, np.finfo(np.float32).min)],
        dynamic=dynamic,
    )


def test_sparse_fill_empty_rows(dynamic):
    check(
        ops.sparse_fill_empty_rows,
        [np.float32([1, 2, 3]), np.array([5, 6]), np.array([[3, 1], [0, 4], [0, 2]]), random()],
        [
            np.array([[0, 2], [0, 4], [1, 0], [2, 0], [3, 1], [4, 0]]),
            np.array([3, 2, random(), random(), 1, random()]),
            np.array([False, True, True, False, True]),
        ],
        dynamic=dynamic,
    )
