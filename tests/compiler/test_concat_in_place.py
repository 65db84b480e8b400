"""Concatenations and splits of channels between convolutions, which need no copy."""

import contextlib

import numpy as np
import openvino as ov
import openvino.opset16 as ops
import pytest
import torch
from torch import nn

from support import F16, STRICT, assert_close, check, compile_on_gpu, random, steps


def convolution(inputs, outputs, activation=nn.ReLU, size=3):
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, padding=size // 2), activation())


class Branches(nn.Module):
    """As in Inception and SqueezeNet. The first branch is also pooled, as a U-Net's skip is."""

    def __init__(self):
        super().__init__()
        self.stem, self.last = convolution(8, 16), convolution(40, 8)
        self.branches = nn.ModuleList([convolution(16, 16, size=1), convolution(16, 24)])

    def forward(self, x):
        x = self.stem(x)
        parts = [branch(x) for branch in self.branches]
        return self.last(torch.cat(parts, 1)), nn.functional.max_pool2d(parts[0], 2)


class SplitAndJoin(nn.Module):
    """As in YOLO's blocks: half of the channels pass by, and each stage's result is kept."""

    def __init__(self, activation):
        super().__init__()
        self.first, self.last = convolution(8, 16, activation), convolution(32, 8, activation)
        self.stages = nn.ModuleList([convolution(8, 8, activation) for _ in range(2)])

    def forward(self, x):
        parts = list(self.first(x).chunk(2, 1))
        for stage in self.stages:
            parts.append(parts[-1] + stage(parts[-1]))
        return (self.last(torch.cat(parts, 1)),)


class ReadsItsNeighbour(nn.Module):
    """As in CSP networks: one part of the concatenation is a convolution of a slice of another."""

    def __init__(self, size):
        super().__init__()
        self.first, self.last = convolution(8, 16), convolution(32, 8)
        self.stages = nn.ModuleList([convolution(8, 8, size=size) for _ in range(2)])

    def forward(self, x):
        first = self.first(x)
        second = self.stages[0](first[:, 8:])
        return (self.last(torch.cat([first, second, self.stages[1](second)], 1)),)


def run(module, shape, config=STRICT, tolerance=1e-5):
    """Checks the results, and gives the kinds of the steps between the first and the last call."""
    x = random(2, 8, 10, 6)
    model = ov.convert_model(module.eval(), example_input=torch.from_numpy(x), input=[shape])
    compiled = compile_on_gpu(model, config)
    expected = [y.detach().numpy() for y in module(torch.from_numpy(x))]
    assert_close(compiled(x).to_tuple(), expected, tolerance)
    kinds = "".join("C" if step["layerType"] == "Convolution" else "k" for step in steps(compiled))
    return kinds.strip("k")


shapes = pytest.mark.parametrize(
    "shape", [[2, 8, 10, 6], [-1, 8, -1, -1]], ids=["static", "dynamic"]
)


@shapes
@pytest.mark.parametrize(("config", "tolerance"), [(STRICT, 1e-5), (F16, 3e-3)], ids=["f32", "f16"])
def test_convolutions_write_into_the_concatenation(shape, config, tolerance):
    assert run(Branches(), shape, config, tolerance) == "CCCC"


@shapes
def test_an_activation_kernel_writes_into_it_and_convolutions_read_from_it(shape):
    assert run(SplitAndJoin(nn.SiLU), shape) == "CkCkCkC"


@pytest.mark.parametrize("library", [True, False], ids=["library", "no algorithm"])
@pytest.mark.parametrize("module", [Branches(), SplitAndJoin(nn.ReLU), SplitAndJoin(nn.Identity)])
def test_other_producers_are_right(module, library, request):
    with (
        contextlib.nullcontext()
        if library
        else request.getfixturevalue("simulator").no_algorithms()
    ):
        assert run(module, [2, 8, 10, 6]).count("C") == 4


@shapes
@pytest.mark.parametrize("size", [1, 3])
def test_a_convolution_does_not_write_to_the_buffer_that_it_reads(shape, size):
    assert run(ReadsItsNeighbour(size), shape).count("C") == 4


def test_a_matmuls_residual_may_also_be_a_part_of_a_concatenation():
    x, matrix, filters = random(1, 3, 8, 16), random(16, 16) / 4, random(8, 32, 1, 1) / 4

    def model(x):
        first = ops.tanh(x)
        joined = ops.concat([first, ops.matmul(x, matrix, False, False) + first], 3)
        return ops.convolution(
            ops.transpose(joined, [0, 3, 1, 2]), filters, [1, 1], [0, 0], [0, 0], [1, 1]
        )

    joined = np.concatenate([np.tanh(x), x @ matrix + np.tanh(x)], 3)
    check(model, [x], np.einsum("nhwc,fc->nfhw", joined, filters[..., 0, 0]), tolerance=1e-4)
