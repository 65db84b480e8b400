import numpy as np
import openvino.opset16 as ops
import pytest

from support import check, random
from support.nodes import node

pytestmark = pytest.mark.parametrize("dynamic", [False, True])


def test_one_hot(dynamic):
    at = np.array([[0, 3, -1], [4, -5, 2]], np.int32)
    values = np.float32(5), np.float32(-1)
    plain = np.where(at[..., None] == np.arange(4), *values)
    wrapped = np.where(np.where(at < 0, at + 4, at)[:, None] == np.arange(4)[:, None], *values)
    check(
        lambda at, depth: [
            node("OneHot", 1, at, depth, *values, axis=-1),
            ops.one_hot(at, depth, *values, 1, "normalize"),
        ],
        [at, np.array(4)],
        [plain, wrapped],
        dynamic=dynamic,
    )


def test_eye(dynamic):
    check(
        lambda rows, k: [ops.eye(rows, 4, k, "f32"), ops.eye(2, rows, -1, "i32", np.array([2]))],
        [np.array([3]), np.array(2)],
        [np.eye(3, 4, 2), np.stack([np.eye(2, 3, -1)] * 2)],
        dynamic=dynamic,
    )


@pytest.mark.parametrize("shape", [(3, 4, 5), (3, 0, 5)])
def test_roll(shape, dynamic):
    x, shifts = random(*shape), np.array([-7, 2, 11])
    check(
        lambda x, shift: [ops.roll(x, shifts, [2, 1, -1]), ops.roll(x, shift, [0, 2])],
        [x, np.array(-1)],
        [np.roll(x, shifts, (2, 1, 2)), np.roll(x, -1, (0, 2))],
        dynamic=dynamic,
    )


def test_reverse(dynamic):
    x = random(3, 4, 5)
    check(
        lambda x: [
            node("Reverse", 1, x, [0, 2], mode="index"),
            node("Reverse", 1, x, [False, True, False], mode="mask"),
        ],
        [x],
        [x[::-1, :, ::-1], x[:, ::-1]],
        dynamic=dynamic,
    )


def test_reverse_sequence(dynamic):
    x, lengths = random(5, 4, 2), np.array([0, 3, 5, 99])
    expected = x.copy()
    for item, length in enumerate(lengths):
        expected[:length, item] = x[:length, item][::-1]
    check(lambda *x: ops.reverse_sequence(*x, 1, 0), [x, lengths], expected, dynamic=dynamic)
