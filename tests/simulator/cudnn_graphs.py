"""Convolution graphs as descriptor trees, to compare the stand-in with the real cuDNN."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .cudnn_backend import Tree, attribute, tree
from .wheels import constants

UIDS = {"x": 1, "w": 2, "y": 3, "bias": 4, "residual": 5}


@dataclass(frozen=True)
class Convolution:
    """A channels-last convolution. `epilogue` holds "residual", "bias" and pointwise modes."""

    x: tuple[int, ...] = (2, 8, 9, 7)
    w: tuple[int, ...] = (16, 8, 3, 3)
    stride: int = 1
    dilation: int = 1
    padding: tuple[int, int] = (1, 1)
    epilogue: tuple[str, ...] = ()
    backward: bool = False
    data_type: str = "FLOAT"
    virtual_type: str = "FLOAT"
    alignment: int = 16
    # The strides between pixels, in a slice of the channels of a wider tensor.
    x_pitch: int = 0
    y_pitch: int = 0

    @property
    def y(self) -> tuple[int, ...]:
        extents = (
            (size + sum(self.padding) - self.dilation * (window - 1) - 1) // self.stride + 1
            for size, window in zip(self.x[2:], self.w[2:], strict=True)
        )
        return (self.x[0], self.w[0], *extents)

    def graph(self, *extra: list[Any]) -> Tree:
        results = [
            self._tensor(100 + index, self.y, virtual=True) for index in range(len(self.epilogue))
        ]
        results.append(self._tensor(UIDS["y"], self.y))
        operations = [self._convolution(results[0])]
        operations += map(self._pointwise, self.epilogue, results, results[1:])
        return tree("OPERATIONGRAPH", _children("OPERATIONGRAPH_OPS", *operations), *extra)

    def _tensor(self, uid: int, shape: Sequence[int], virtual: bool = False) -> Tree:
        pitch = {UIDS["x"]: self.x_pitch, UIDS["y"]: self.y_pitch}.get(uid) or shape[1]
        batch, *inner = (math.prod(shape[axis:]) * pitch for axis in range(2, len(shape) + 1))
        return tree(
            "TENSOR",
            _type("TENSOR_DATA_TYPE", self.virtual_type if virtual else self.data_type),
            attribute("TENSOR_DIMENSIONS", "INT64", shape),
            attribute("TENSOR_STRIDES", "INT64", [batch, 1, *inner]),
            attribute("TENSOR_UNIQUE_ID", "INT64", [uid]),
            attribute("TENSOR_BYTE_ALIGNMENT", "INT64", [self.alignment]),
            attribute("TENSOR_IS_VIRTUAL", "BOOLEAN", [virtual]),
        )

    def _convolution(self, y: Tree) -> Tree:
        rank = len(self.x) - 2
        mode = constants()["CUDNN_CROSS_CORRELATION"]
        settings = tree(
            "CONVOLUTION",
            _type("CONVOLUTION_COMP_TYPE", "FLOAT"),
            attribute("CONVOLUTION_CONV_MODE", "CONVOLUTION_MODE", [mode]),
            attribute("CONVOLUTION_SPATIAL_DIMS", "INT64", [rank]),
            attribute("CONVOLUTION_DILATIONS", "INT64", [self.dilation] * rank),
            attribute("CONVOLUTION_FILTER_STRIDES", "INT64", [self.stride] * rank),
            attribute("CONVOLUTION_PRE_PADDINGS", "INT64", [self.padding[0]] * rank),
            attribute("CONVOLUTION_POST_PADDINGS", "INT64", [self.padding[1]] * rank),
        )
        kind, prefix, gradient = (
            ("BACKWARD_DATA", "BWD_DATA", "D") if self.backward else ("FORWARD", "FORWARD", "")
        )
        prefix = f"OPERATION_CONVOLUTION_{prefix}"
        return tree(
            f"OPERATION_CONVOLUTION_{kind}",
            _children(f"{prefix}_CONV_DESC", settings),
            _children(f"{prefix}_{gradient}X", self._tensor(UIDS["x"], self.x)),
            _children(f"{prefix}_W", self._tensor(UIDS["w"], self.w)),
            _children(f"{prefix}_{gradient}Y", y),
            attribute(f"{prefix}_ALPHA", "FLOAT", [1.0]),
            attribute(f"{prefix}_BETA", "FLOAT", [0.0]),
        )

    def _pointwise(self, step: str, x: Tree, y: Tree) -> Tree:
        shape = {"residual": self.y, "bias": (1, self.w[0], *[1] * (len(self.x) - 2))}.get(step)
        mode = constants()[f"CUDNN_POINTWISE_{'ADD' if shape else step}"]
        settings = tree(
            "POINTWISE",
            attribute("POINTWISE_MODE", "POINTWISE_MODE", [mode]),
            _type("POINTWISE_MATH_PREC", "FLOAT"),
        )
        operands = {"PW_DESCRIPTOR": settings, "XDESC": x, "YDESC": y}
        if shape:
            operands["BDESC"] = self._tensor(UIDS[step], shape)
        return tree(
            "OPERATION_POINTWISE",
            *(_children(f"OPERATION_POINTWISE_{name}", value) for name, value in operands.items()),
        )


def _type(name: str, data_type: str) -> list[Any]:
    return attribute(name, "DATA_TYPE", [constants()[f"CUDNN_DATA_{data_type}"]])


def _children(name: str, *trees: Tree) -> list[Any]:
    return attribute(name, "BACKEND_DESCRIPTOR", trees)
