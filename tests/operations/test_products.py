"""Matmul and convolution, through the libraries and through the kernels that stand in for them."""

import contextlib

import numpy as np
import openvino.opset16 as ops
import pytest
import torch
import torch.nn.functional as F

from simulator import control
from support import (
    BF16,
    F16,
    STRICT,
    build,
    check,
    compile_on_gpu,
    has_tensor_cores,
    random,
    relative_error,
)

both = pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])


@pytest.fixture(params=["library", "no algorithm"])
def route(request):
    offers_none = request.param == "no algorithm"
    with (
        request.getfixturevalue("simulator").no_algorithms()
        if offers_none
        else contextlib.nullcontext()
    ):
        yield


def wide(*arrays):
    return (torch.from_numpy(array).double() for array in arrays)


@both
@pytest.mark.parametrize(
    ("a", "b"),
    [((5,), (5,)), ((5,), (2, 5, 3)), ((2, 3, 5), (5,)), ((2, 3, 4, 5), (5, 7)),
     ((2, 1, 4, 5), (3, 5, 7)), ((4, 1), (1, 6)), ((3, 0), (0, 2)), ((0, 3), (3, 2))],
)  # fmt: skip
def test_matmul_shapes(a, b, dynamic, route):
    a, b = random(*a), random(*b, seed=1)
    check(lambda a, b: ops.matmul(a, b, False, False), [a, b], a @ b, dynamic=dynamic)


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.float64])
def test_matmul_types(dtype):
    a, b = random(3, 40, dtype=dtype), random(5, 40, dtype=dtype)
    check(lambda a, b: ops.matmul(a, b, False, True), [a, b], a @ b.T, tolerance=1e-13)


def test_matmul_with_bias_residual_and_relu(route):
    x, residual, w, bias = random(2, 9, 16), random(2, 9, 24), random(16, 24), random(24)

    def model(x, residual):
        return ops.relu(ops.matmul(x, w, False, False) + bias + residual)

    check(model, [x, residual], np.maximum(x @ w + bias + residual, 0), dynamic=[0, 1])


@pytest.mark.parametrize(
    ("config", "low", "high"),
    [(STRICT, 0, 1e-6), ({}, 2e-5, 1e-3), (F16, 2e-5, 1e-3), (BF16, 1e-3, 1e-2)],
    ids=["strict", "tf32", "f16", "bf16"],
)
@pytest.mark.parametrize("kind", ["matmul", "convolution"])
def test_each_precision_has_its_error(kind, config, low, high):
    x, w = random(2, 64, 8, 64), random(64, 64, 1, 1)
    if kind == "matmul":
        model, expected = (
            lambda x: ops.matmul(x, w[..., 0, 0], False, False),
            np.float64(x) @ w[..., 0, 0],
        )
    else:
        expected = F.conv2d(*wide(x, w)).numpy()

        def model(x):
            return ops.convolution(x, w, [1, 1], [0, 0], [0, 0], [1, 1])

    # A real library may use more precision than it is allowed to drop to.
    low *= control.is_active() and has_tensor_cores()
    assert low <= relative_error(compile_on_gpu(build(model, x), config)(x)[0], expected) < high


@both
@pytest.mark.parametrize(
    ("axes", "channels", "groups", "stride", "dilation", "pad"),
    [
        (1, 5, 1, 2, 1, 1),
        (2, 3, 1, 2, 1, 3),
        (2, 8, 2, 1, 2, 2),
        (2, 6, 6, 1, 1, 1),
        (3, 4, 1, 1, 1, 0),
    ],
)
def test_convolution_with_its_epilogue(
    axes, channels, groups, stride, dilation, pad, dynamic, route
):
    x = random(2, channels, *[7, 8, 6][:axes])
    w, bias = random(6, channels // groups, *[3] * axes), random(6)
    convolve = [F.conv1d, F.conv2d, F.conv3d][axes - 1]
    product = convolve(*wide(x, w, bias), stride, pad, dilation, groups).numpy()
    residual = random(*product.shape)

    def model(x, residual):
        geometry = [stride] * axes, [pad] * axes, [pad] * axes, [dilation] * axes
        y = ops.group_convolution(x, w.reshape(groups, -1, *w.shape[1:]), *geometry)
        return ops.relu(y + bias.reshape(-1, *[1] * axes) + ops.abs(residual))

    check(model, [x, residual], np.maximum(product + abs(residual), 0), dynamic=dynamic)


@both
@pytest.mark.parametrize(
    ("mode", "pads"), [("same_upper", (0, 1, 1, 1)), ("same_lower", (1, 0, 1, 1))]
)
def test_automatic_padding(mode, pads, dynamic):
    x, w = random(1, 4, 7, 8), random(5, 4, 3, 3)
    padded, filters = wide(x, w)
    expected = F.conv2d(F.pad(padded, pads), filters, stride=2).numpy()
    check(
        lambda x: ops.convolution(x, w, [2, 2], [], [], [1, 1], mode),
        [x],
        expected,
        dynamic=dynamic,
    )


@both
@pytest.mark.parametrize(
    ("groups", "stride", "pad", "extra"), [(1, 2, 0, 0), (2, 3, 1, 2), (1, 1, 1, 0)]
)
def test_transposed_convolution(groups, stride, pad, extra, dynamic, route):
    x, w = random(2, 4, 5, 6), random(4, 3, 3, 2)
    expected = F.conv_transpose2d(*wide(x, w), None, stride, pad, extra, groups).numpy()

    def model(x):
        return ops.group_convolution_backprop_data(
            x, w.reshape(groups, -1, 3, 3, 2), [stride] * 2, None, [pad] * 2, [pad] * 2,
            output_padding=[extra] * 2,
        )  # fmt: skip

    check(model, [x], expected, dynamic=dynamic)


@both
@pytest.mark.parametrize("rounding", ["floor", "ceil_torch"])
def test_pooling(rounding, dynamic):
    x, ceil = random(2, 4, 8, 7), rounding != "floor"
    (reference,) = wide(x)
    largest, where = F.max_pool2d(reference, 3, 2, 1, ceil_mode=ceil, return_indices=True)
    means = [F.avg_pool2d(reference, 3, 2, 1, ceil, pads) for pads in (True, False)]
    window = {"strides": [2, 2], "pads_begin": [1, 1], "pads_end": [1, 1], "kernel_shape": [3, 3],
              "rounding_type": rounding}  # fmt: skip

    def model(x):
        averages = [ops.avg_pool(x, exclude_pad=exclude, **window) for exclude in (False, True)]
        return [ops.max_pool(x, dilations=[1, 1], axis=2, **window), *averages]

    check(model, [x], [y.numpy() for y in (largest, where, *means)], dynamic=dynamic)


@pytest.mark.parametrize("shrink", ["convolution", "pool"])
def test_a_batched_matmul_after_an_unpadded_window_of_dynamic_length(shrink):
    x, w = random(2, 8, 30), random(8, 8, 3)

    def model(x):
        if shrink == "pool":
            y = ops.avg_pool(x, [1], [0], [0], [3], True)
        else:
            y = ops.convolution(x, w, [1], [0], [0], [1])
        return [ops.matmul(y, y, True, False), ops.matmul(y, y, False, True)]

    windows = np.lib.stride_tricks.sliding_window_view(np.float64(x), 3, 2)
    y = windows.mean(3) if shrink == "pool" else np.einsum("nclt,kct->nkl", windows, w)
    check(model, [x], [y.swapaxes(1, 2) @ y, y @ y.swapaxes(1, 2)], dynamic=[0, 2], tolerance=1e-4)
