import itertools

import numpy as np
import openvino.opset16 as ops
import pytest
import torch

from support import check, random
from support.nodes import check_against_cpu, node

both_shapes = pytest.mark.parametrize("dynamic", [False, True])
LOGITS, LENGTHS = random(3, 20, 4), np.int32([20, 13, 0])


def decoded(blank, merge):
    rows = [list(row[:n]) for row, n in zip(LOGITS.argmax(2), LENGTHS, strict=True)]
    rows = [[label for label, _ in itertools.groupby(row)] if merge else row for row in rows]
    rows = [[label for label in row if label != blank] for row in rows]
    return [np.array([row + [-1] * (20 - len(row)) for row in rows]), np.array([*map(len, rows)])]


@both_shapes
@pytest.mark.parametrize("merge", [False, True])
def test_greedy_decoders(merge, dynamic):
    mask = (np.arange(20)[:, None] < LENGTHS).astype(np.float32)
    check(
        lambda logits, lengths, mask: [
            ops.ctc_greedy_decoder(ops.transpose(logits, [1, 0, 2]), mask, merge),
            ops.ctc_greedy_decoder_seq_len(logits, lengths, np.int32(1), merge),
        ],
        [LOGITS, LENGTHS, mask],
        [decoded(3, merge)[0][..., None, None], *decoded(1, merge)],
        dynamic=dynamic,
    )


LABELS = np.tile(np.int32([[0, 1, 1, 2, 0], [2, 2, 2, 0, 1], [1, 0, 0, 0, 0]]), 4)


@both_shapes
def test_ctc_loss(dynamic):
    times, counts = np.int32([20, 4, 7]), np.int32([5, 3, 0])
    log_probabilities = torch.from_numpy(LOGITS).double().log_softmax(2).transpose(0, 1)
    rest = map(torch.from_numpy, (LABELS, times, counts))
    expected = torch.nn.functional.ctc_loss(log_probabilities, *rest, 3, "none").numpy()
    assert np.isinf(expected[1])
    check(ops.ctc_loss, [LOGITS, times, LABELS, counts], expected, dynamic=dynamic)


@pytest.mark.parametrize(
    "options",
    [{"ctc_merge_repeated": False}, {"preprocess_collapse_repeated": True}, {"unique": True}],
)
def test_ctc_loss_options(options):
    check_against_cpu(
        lambda *x: ops.ctc_loss(*x, np.int32(0), **options),
        [LOGITS, np.int32([20, 9, 7]), LABELS + 1, np.int32([5, 4, 1])],
    )


@pytest.mark.parametrize(("dtype", "dynamic"), [(np.int32, False), (np.float32, True)])
def test_gather_tree(dtype, dynamic):
    steps, parents = random(6, 3, 4, dtype=np.uint8), random(6, 3, 4, dtype=np.uint8, seed=1) % 4
    lengths, end = np.array([9, 4, 0]), 7
    expected = np.full(steps.shape, end)
    for item, beam in np.ndindex(3, 4):
        line, source = expected[:, item, beam], beam
        for time in reversed(range(min(lengths[item], 6))):
            line[time], source = steps[time, item, source], parents[time, item, source]
        line[np.cumsum(line == end) > 0] = end
    arrays = [np.asarray(x, dtype) for x in (steps, parents, lengths, end)]
    check(lambda *x: node("GatherTree", 1, *x), arrays, expected, dynamic=dynamic)


def test_a_parent_out_of_range_ends_its_beam():
    steps, parents = np.int32([[[1, 2]], [[3, 4]]]), np.int32([[[0, 0]], [[2**30, 0]]])
    check(
        lambda *x: node("GatherTree", 1, *x, np.int32([2]), np.int32(9)),
        [steps, parents],
        np.array([[[9, 1]], [[9, 4]]]),
    )
