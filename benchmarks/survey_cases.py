"""The operations that `survey.py` profiles, a few of each family."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import openvino.opset16 as ops


@dataclass(frozen=True)
class Case:
    build: Callable[..., Any]
    shapes: list[tuple[int, ...]]
    # The axes that are dynamic in the second form of the model.
    dynamic: tuple[int, ...] = (0,)
    launches: int = 1
    # How often the operation must pass over its input, and which share of it it needs.
    passes: float = 1


def _whole(*numbers: int) -> Any:
    return np.array(numbers, np.int64)


def _transposed(x: Any, *order: int) -> Any:
    return ops.transpose(x, _whole(*order))


def _channels_last(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """As between two convolutions."""
    return lambda x: _transposed(function(_transposed(x, 0, 3, 1, 2)), 0, 2, 3, 1)


def _standardised(x: Any, *axes: int) -> Any:
    return ops.mvn(x, _whole(*axes), True, 1e-5, "inside_sqrt")


def _group_norm(x: Any) -> Any:
    weights = np.linspace(0.5, 2, 320, dtype=np.float32)
    return ops.swish(ops.group_normalization(x, weights, weights, 32, 1e-5))


def _pool(x: Any) -> Any:
    return ops.max_pool(x, [2, 2], [1, 1], [0, 0], [0, 0], [2, 2]).output(0)


def _resize(mode: str) -> Callable[[Any], Any]:
    return lambda x: ops.interpolate(
        x, np.full(2, 2, np.float32), mode, "scales", axes=_whole(2, 3)
    )


def _rows(x: Any) -> Any:
    return ops.gather(x, np.arange(2048) * 7 % 2048, 0)


def _convert(x: Any) -> Any:
    return ops.convert(x, np.float16)


BOTH = (0, 1)
IMAGE = (0, 1, 2)

CASES = {
    "relu": Case(ops.relu, [(1024, 1024)], BOTH),
    "relu, odd": Case(ops.relu, [(1001, 1003)], BOTH),
    "add, odd": Case(ops.add, [(1001, 1003)] * 2, BOTH),
    "bias": Case(lambda x: x + np.ones(768, np.float32), [(1500, 768)]),
    "convert": Case(_convert, [(1024, 1024)], BOTH),
    "concat": Case(lambda a, b: ops.concat([a, b], 1), [(2048, 256), (2048, 512)]),
    "pad": Case(lambda x: ops.pad(x, _whole(1, 0), _whole(1, 0), "constant"), [(2048, 512)]),
    "gather of rows": Case(_rows, [(2048, 512)], ()),
    "transpose": Case(lambda x: _transposed(x, 1, 0), [(1024, 1024)], BOTH),
    "transpose, odd": Case(lambda x: _transposed(x, 1, 0), [(1001, 1003)], BOTH),
    "to channels-last": Case(lambda x: _transposed(x, 0, 2, 3, 1), [(4, 64, 56, 56)]),
    "from three channels": Case(lambda x: _transposed(x, 0, 3, 1, 2), [(1, 640, 640, 3)]),
    "mixed layouts": Case(lambda a, b: a + _transposed(b, 1, 0), [(1024, 1024)] * 2, ()),
    "heads": Case(lambda x: _transposed(x, 0, 2, 1, 3), [(4, 384, 12, 64)], BOTH),
    "sum of all": Case(lambda x: ops.reduce_sum(x, 0), [(3_000_001,)], launches=2),
    "sums of rows": Case(lambda x: ops.reduce_sum(x, 1), [(2048, 512)], BOTH),
    "sums of columns": Case(lambda x: ops.reduce_sum(x, 0), [(1024, 4096)], launches=2),
    "arg max": Case(lambda x: ops.topk(x, 1, 1, "max", "value").output(1), [(8, 151_936)], BOTH, 3),
    "softmax": Case(lambda x: ops.softmax(x, 1), [(2048, 512)], BOTH),
    "softmax, rows of 197": Case(lambda x: ops.softmax(x, 1), [(4728, 197)], BOTH),
    "softmax of a vocabulary": Case(lambda x: ops.softmax(x, 1), [(8, 50_257)], BOTH, 2, 2),
    "layer norm": Case(lambda x: _standardised(x, 1), [(1500, 768)]),
    "instance norm": Case(
        _channels_last(lambda x: _standardised(x, 2, 3)), [(1, 128, 128, 64)], IMAGE, 2, 2
    ),
    "group norm": Case(_channels_last(_group_norm), [(2, 48, 48, 320)], IMAGE, 2, 2),
    "max pool": Case(_channels_last(_pool), [(1, 160, 160, 64)], IMAGE),
    "nearest resize": Case(_channels_last(_resize("nearest")), [(1, 80, 80, 64)], IMAGE),
    "bilinear resize": Case(_channels_last(_resize("linear_onnx")), [(1, 80, 80, 64)], IMAGE),
    "top 50 of a vocabulary": Case(
        lambda x: ops.topk(x, 50, 1, "max", "value").outputs(), [(1, 151_936)], launches=3
    ),
    "running sum": Case(lambda x: ops.cum_sum(x, 1), [(4096, 256)]),
}

# Too small to fill the GPU, but not for one multiprocessor.
MID_SIZED = {
    "mean of tokens": Case(lambda x: ops.reduce_mean(x, 1), [(1, 384, 768)], BOTH),
    "global pool": Case(lambda x: ops.reduce_mean(x, _whole(1, 2)), [(1, 14, 14, 480)]),
    "softmax of one row": Case(lambda x: ops.softmax(x, 1), [(1, 50_257)], BOTH, 2, 2),
    "small transpose": Case(lambda x: _transposed(x, 1, 0), [(196, 384)]),
}
