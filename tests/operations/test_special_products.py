"""Deformable and binary convolutions, grouped products and inverses."""

import numpy as np
import openvino as ov
import pytest
import torch
from onnx.reference.ops.op_deform_conv import _deform_conv_implementation
from torch.nn import functional

from support import F16, STRICT, build, check, compile_on_gpu, random, relative_error
from support.device import used_by
from support.nodes import check_against_cpu, node

both_shapes = pytest.mark.parametrize("dynamic", [False, True])
WINDOW = {
    "strides": [2, 1],
    "dilations": [1, 2],
    "pads_begin": [1, 1],
    "pads_end": [1, 1],
    "auto_pad": "explicit",
}


@pytest.mark.parametrize(
    ("groups", "shared", "dynamic", "config"),
    [(1, 1, False, STRICT), (2, 4, True, STRICT), (1, 2, False, F16)],
)
def test_deformable_convolution(groups, shared, dynamic, config):
    x, filters = random(2, 4, 5, 6), random(6, 4 // groups, 3, 2)
    offsets, mask = random(2, 12 * shared, 3, 6) * 2, random(2, 6 * shared, 3, 6)
    expected = _deform_conv_implementation(
        x, filters, offsets, None, mask, [1, 2], groups, [3, 2], shared, [1] * 4, [2, 1]
    )
    options = {"group": groups, "deformable_group": shared, "bilinear_interpolation_pad": True}
    check(
        lambda x, offsets, mask: node(
            "DeformableConvolution", 8, x, offsets, filters, mask, **options, **WINDOW
        ),
        [x, offsets, mask],
        expected,
        dynamic=dynamic,
        config=config,
        tolerance=1e-5 if config is STRICT else 3e-3,
    )


def test_the_first_deformable_convolution_ends_at_the_border():
    check_against_cpu(
        lambda *given: node(
            "DeformableConvolution", 1, *given, group=1, deformable_group=1, **WINDOW
        ),
        [random(1, 3, 5, 6), random(1, 12, 3, 6) * 2, random(2, 3, 3, 2)],
    )


@pytest.mark.parametrize("filler", [0.0, 1.0, -1.0])
def test_binary_convolution(filler):
    x, bits = np.float32(random(2, 5, 5, 6) > 0), random(4, 5, 3, 2) > 0
    filters = ov.op.Constant(ov.Type.u1, ov.Shape(bits.shape), bits.ravel().astype(int).tolist())
    padded = functional.pad(torch.tensor(x * 2.0 - 1).double(), [1] * 4, value=filler)
    check(
        lambda x: node(
            "BinaryConvolution", 1, x, filters, mode="xnor-popcount", pad_value=filler, **WINDOW
        ),
        [x],
        functional.conv2d(padded, torch.tensor(bits * 2.0 - 1), None, [2, 1], 0, [1, 2]),
    )


@both_shapes
def test_grouped_matmul(dynamic):
    rows, stacked, weights = random(7, 40), random(4, 3, 40), random(4, 5, 40)
    check(
        lambda rows, stacked, ends: [
            node("GroupedMatMul", 17, rows, weights, ends),
            node("GroupedMatMul", 17, stacked, weights),
        ],
        [rows, stacked, np.int32([2, 2, 6, 7])],
        [
            np.einsum("tk,tnk->tn", np.float64(rows), weights[[0, 0, 2, 2, 2, 2, 3]]),
            np.float64(stacked) @ weights.swapaxes(1, 2),
        ],
        dynamic=dynamic,
    )


@pytest.mark.parametrize(
    ("shape", "dynamic"), [((2, 3, 4, 4), False), ((1, 1), False), ((2, 19, 19), True)]
)
def test_inverse(shape, dynamic):
    # A large diagonal in the wrong rows, which only pivoting finds.
    x = np.roll(random(*shape) + 12 * np.eye(shape[-1], dtype=np.float32), 1, -2)
    if shape[-1] > 1:
        x[..., 0, 0] = 0
    expected = np.linalg.inv(np.float64(x))
    check(
        lambda x: [node("Inverse", 14, x, adjoint=a) for a in (False, True)],
        [x],
        [expected, expected.swapaxes(-1, -2)],
        dynamic=dynamic,
    )


@pytest.mark.parametrize(("size", "dynamic"), [(96, False), (101, True)])
def test_many_blocks_share_a_large_inverse(meter, size, dynamic):
    x = random(2, size, size)
    compiled = compile_on_gpu(
        build(lambda x: node("Inverse", 14, x, adjoint=False), x, dynamic=dynamic)
    )
    assert relative_error(compiled(x)[0], np.linalg.inv(np.float64(x))) < 1e-3
    assert used_by(meter, lambda: compiled(x)).graph_kernels == size
