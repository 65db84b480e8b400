"""Our own matmul and convolution kernels, with what they take in before and after."""

import numpy as np
import openvino.opset16 as ops
import pytest
import torch
from torch.nn import functional

from support import (
    BF16,
    F16,
    LIBRARY,
    OWN,
    build,
    check,
    compile_on_gpu,
    implementations,
    need_tensor_cores,
    random,
)
from support.packed import compressed

MODES = {"tf32": ({}, 2e-3), "f16": (F16, 3e-3), "bf16": (BF16, 3e-2)}
each_mode = pytest.mark.parametrize("mode", MODES)
static_or_dynamic = pytest.mark.parametrize("dynamic", [False, [0]], ids=["static", "dynamic"])
few_or_many_rows = pytest.mark.parametrize("rows", [1, 21])


@pytest.fixture(autouse=True)
def _no_kernel_is_dropped(capfd):
    need_tensor_cores()
    yield
    assert "warning" not in capfd.readouterr().err


def weights(columns, *depth):
    return random(columns, *depth, seed=1) / np.float32(np.prod(depth) ** 0.5)


def linear(x, matrix):
    return ops.matmul(x, matrix, False, True)


def kernels(model, arrays, expected, mode="f16", **options):
    """What runs each step of a model whose result is checked."""
    config, tolerance = MODES[mode]
    compiled = check(model, arrays, expected, config=config | OWN, tolerance=tolerance, **options)
    return implementations(compiled)


def one_product(rows):
    return ["vector_product" if rows == 1 else "tiled_product"]


def silu(x):
    return x / (1 + np.exp(-x))


def normalised(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


def norm(x):
    return ops.mvn(x, [-1], True, 1e-5, "inside_sqrt")


@each_mode
@pytest.mark.parametrize(
    "sizes",
    [
        (1, 37, 19),
        (1, 1100, 200),
        (1, 6, 5000),
        (2, 8, 18),
        (17, 33, 20),
        (49, 96, 1160),
        (130, 72, 2048),
        (700, 200, 64),
        (4300, 64, 40),
        (9000, 130, 24),
    ],
    ids=str,
)
def test_sizes_that_fill_no_tile(sizes, mode):
    rows, columns, depth = sizes
    x, matrix, bias = random(rows, depth), weights(columns, depth), random(columns, seed=2)
    found = kernels(
        lambda x: ops.swish(linear(x, matrix) + bias), [x], silu(x @ matrix.T + bias), mode
    )
    assert found == one_product(rows)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("sizes", [(20, 40, 36), (33, 64, 1026), (100, 128, 4100)], ids=str)
def test_data_that_is_copied_as_it_lies(sizes, dtype):
    rows, columns, depth = sizes
    x, matrix = random(rows, depth, dtype=dtype), dtype(weights(columns, depth))
    expected = np.float32(x) @ np.float32(matrix).T
    assert kernels(lambda x: linear(x, matrix), [x], expected, "tf32") == ["tiled_product"]


@each_mode
@static_or_dynamic
@few_or_many_rows
def test_a_norm_before_and_a_gate_after(rows, dynamic, mode):
    x, scale = random(rows, 104), random(104, seed=3)
    gate, up = weights(96, 104).reshape(2, 48, 104)

    def model(x):
        normed = norm(x) * scale
        return ops.swish(linear(normed, gate)) * linear(normed, up)

    normed = normalised(x) * scale
    expected = silu(normed @ gate.T) * (normed @ up.T)
    assert kernels(model, [x], expected, mode, dynamic=dynamic) == one_product(rows)


@static_or_dynamic
@few_or_many_rows
def test_a_norm_that_is_also_a_later_residual_is_stored_on_the_way(rows, dynamic):
    x, first, second = random(rows, 64), weights(160, 64), weights(64, 160)

    def model(x):
        normed = norm(x)
        return linear(ops.relu(linear(normed, first)), second) + normed

    expected = np.maximum(normalised(x) @ first.T, 0) @ second.T + normalised(x)
    assert kernels(model, [x], expected, dynamic=dynamic) == 2 * one_product(rows)


@few_or_many_rows
def test_an_epilogue_never_reads_what_another_block_of_its_kernel_writes(rows):
    x, matrix = random(rows, 96), weights(96, 96)

    def model(x):
        normed = norm(x)
        return linear(normed, matrix) + normed

    expected = normalised(x) @ matrix.T + normalised(x)
    assert kernels(model, [x], expected) == ["generated", *one_product(rows)]


@static_or_dynamic
@few_or_many_rows
def test_a_rotation_of_each_head(rows, dynamic):
    x, angles = random(rows, 40), random(rows, 1, 16, seed=4)
    query, value = weights(96, 40).reshape(2, 48, 40)

    def model(x, cos, sin):
        heads = ops.reshape(linear(x, query), [0, 3, 16], True)
        low, high = ops.split(heads, 2, 2).outputs()
        turned = heads * cos + ops.concat([ops.negative(high), low], 2) * sin
        return [ops.transpose(turned, [1, 0, 2]), ops.tanh(linear(x, value))]

    heads = (x @ query.T).reshape(rows, 3, 16)
    across = np.concatenate([-heads[..., 8:], heads[..., :8]], 2)
    turned = heads * np.cos(angles) + across * np.sin(angles)
    expected = [turned.swapaxes(0, 1), np.tanh(x @ value.T)]
    found = kernels(model, [x, np.cos(angles), np.sin(angles)], expected, dynamic=dynamic)
    assert found == one_product(rows)


@static_or_dynamic
def test_a_short_sum_is_strict_and_still_fused(dynamic):
    x, matrix = random(100, 16), weights(96, 16)
    compiled = check(
        lambda x: ops.swish(linear(x, matrix)), [x], silu(x @ matrix.T), dynamic=dynamic, config=OWN
    )
    assert implementations(compiled) == ["narrow_product"]


@pytest.mark.parametrize("shift", [3, 8, 16])
def test_columns_that_do_not_pair_up_are_read_by_a_later_kernel(shift):
    x, matrix = random(20, 40), weights(48, 40)

    def model(x):
        product = linear(x, matrix)
        return ops.slice(product, [0], [48 - shift], [1], [1]) * ops.slice(
            product, [shift], [48], [1], [1]
        )

    product = x @ matrix.T
    found = kernels(model, [x], product[:, :-shift] * product[:, shift:])
    assert found == ["tiled_product", "generated"]


def test_windows_that_are_shifted_before_and_put_back_after():
    x, matrix = random(1, 8, 8, 32), weights(32, 32)

    def regrouped(x, split, joined):
        return ops.reshape(
            ops.transpose(ops.reshape(x, split, False), [0, 2, 1, 3, 4]), joined, False
        )

    def model(x):
        mixed = linear(
            regrouped(ops.roll(norm(x), [-2, -2], [1, 2]), [2, 4, 2, 4, 32], [4, 16, 32]), matrix
        )
        back = regrouped(mixed, [2, 2, 4, 4, 32], [1, 8, 8, 32])
        return x + ops.roll(back, [2, 2], [1, 2])

    assert kernels(model, [x], x + normalised(x) @ matrix.T) == ["tiled_product"]


def test_a_product_and_what_follows_from_it_have_the_same_bits():
    x, matrix = random(20, 40), weights(48, 40)

    def model(x):
        product = linear(x, matrix)
        return [product, ops.transpose(product, [1, 0])]

    assert kernels(model, [x], [x @ matrix.T, matrix @ x.T]) == ["tiled_product"]


CONVOLUTIONS = {
    "stem": ((1, 3, 30, 34), (24, 3, 7, 7), 2, 3, 1),
    "patches": ((2, 3, 16, 16), (40, 3, 8, 8), 8, 0, 1),
    "deep": ((1, 136, 5, 6), (48, 136, 3, 3), 1, 1, 1),
    "dilated": ((2, 16, 9, 9), (10, 16, 3, 3), 1, 2, 2),
    "strided-pointwise": ((1, 32, 9, 9), (16, 32, 1, 1), 2, 0, 1),
    "one-pixel": ((1, 10, 1, 1), (30, 10, 3, 3), 1, 1, 1),
    "line": ((2, 8, 50), (16, 8, 5), 3, 1, 1),
    "volume": ((1, 8, 4, 5, 6), (8, 8, 2, 2, 2), 1, 1, 1),
    "depthwise": ((2, 24, 9, 11), (24, 1, 3, 3), 1, 1, 1),
    "depthwise-7": ((1, 6, 12, 12), (6, 1, 7, 7), 2, 3, 1),
    "depthwise-large": ((1, 64, 130, 132), (64, 1, 1, 1), 1, 0, 1),
    "multiplier": ((1, 8, 9, 9), (16, 1, 3, 3), 1, 1, 1),
    "groups-of-4": ((1, 32, 7, 7), (32, 4, 3, 3), 1, 1, 1),
}


@pytest.mark.parametrize("mode", ["tf32", "f16"])
@pytest.mark.parametrize("after_another", [False, True])
@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_convolutions(name, after_another, mode):
    shape, filter_shape, stride, pad, dilation = CONVOLUTIONS[name]
    x, filters, axes = random(*shape), weights(*filter_shape), len(shape) - 2
    groups = shape[1] // filter_shape[1]
    grouped = filters.reshape(groups, -1, *filter_shape[1:])
    window = [[number] * axes for number in (stride, pad, pad, dilation)]
    ones, zeros = [1] * axes, [0] * axes

    def model(x):
        if after_another:
            twice = np.full((shape[1], 1, 1, *ones), 2, np.float32)
            x = ops.group_convolution(x, twice, ones, zeros, zeros, ones)
        return ops.swish(ops.group_convolution(x, grouped, *window))

    convolve = [functional.conv1d, functional.conv2d, functional.conv3d][axes - 1]
    tensors = torch.from_numpy(x * (1 + after_another)), torch.from_numpy(filters)
    expected = silu(convolve(*tensors, None, stride, pad, dilation, groups).numpy())
    own = "narrow_product" if groups > 1 else one_product(expected.size // len(filters))[0]
    assert kernels(model, [x], expected, mode)[-1] == own


def test_each_range_of_rows_has_its_kernel_and_a_new_shape_compiles_nothing(meter):
    x, matrix = random(1, 64), weights(48, 64)
    compiled = check(
        lambda x: ops.tanh(linear(norm(x), matrix)),
        [x],
        np.tanh(normalised(x) @ matrix.T),
        dynamic=[0],
        config=F16 | OWN,
        tolerance=3e-3,
    )
    before = meter.counters()
    for rows in (0, 1, 2, 32, 33, 256, 257):
        x = random(rows, 64)
        np.testing.assert_allclose(compiled(x)[0], np.tanh(normalised(x) @ matrix.T), atol=5e-3)
        if rows:
            by_library = ["generated", "cublaslt", "generated"]
            assert implementations(compiled) == (one_product(rows) if rows <= 256 else by_library)
    used = meter.counters() - before
    assert (used.programs_compiled, used.event_records) == (0, 0)


@each_mode
@pytest.mark.parametrize(("name", "group"), [("u4", 32), ("i8", 0), ("nf4", 64), ("u2", 16)])
def test_tiles_unpack_their_weights(name, group, mode):
    node, matrix = compressed(name, 72, 1088, group)
    x = random(20, 1088) / 32
    assert kernels(lambda x: linear(x, node), [x], x @ matrix.T, mode) == ["tiled_product"]


def profile_of(simulator, model, *arrays):
    compiled = compile_on_gpu(build(model, *arrays), OWN)
    with simulator.profiled() as profiles:
        compiled(list(arrays))
    return profiles[-1]


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("before", [norm, lambda x: x], ids=["staged", "copied"])
@pytest.mark.parametrize(
    ("rows", "columns"), [(1, 576), (16, 2048), (128, 384), (49, 512), (3136, 64)]
)
def test_a_small_product_fills_the_gpu_and_wastes_no_access(
    simulator, rows, columns, before, dtype
):
    def profile(depth):
        matrix = dtype(weights(columns, depth))
        return profile_of(
            simulator, lambda x: linear(before(x), matrix), random(rows, depth, dtype=dtype)
        )

    short, long = profile(256), profile(512)
    assert min(short.blocks, long.blocks) >= 64
    assert all(one.sectors * 32 <= 1.25 * one.requested_bytes for one in (short, long))
    # The main loop has none, so they do not grow with the depth. Staging rows may have some.
    assert (
        before is norm or short.blocks != long.blocks or long.bank_conflicts <= short.bank_conflicts
    )


@pytest.mark.parametrize(("side", "channels"), [(7, 512), (14, 128), (28, 32)])
def test_a_small_convolution_fills_the_gpu_and_wastes_no_access(simulator, side, channels):
    filters = np.float16(weights(128, channels, 3, 3))

    def model(x):
        first = ops.transpose(x, [0, 3, 1, 2])
        return ops.transpose(ops.convolution(first, filters, *[[1, 1]] * 4), [0, 2, 3, 1])

    profile = profile_of(simulator, model, random(1, side, side, channels, dtype=np.float16))
    assert profile.blocks >= min(64, side * side // 16 * 4)
    assert profile.sectors * 32 <= 1.25 * profile.requested_bytes


@pytest.mark.parametrize("residual", [False, True])
def test_the_odd_widths_of_a_large_matmul_are_filled_up(residual):
    x, matrix, bias = random(600, 1001), weights(1001, 1001), random(1001, seed=2)
    expected = np.maximum(x @ matrix.T + bias + residual * x, 0)

    def model(x):
        biased = linear(x, matrix) + bias
        return ops.relu(biased + x if residual else biased)

    compiled = check(model, [x], expected, config=F16 | LIBRARY, tolerance=3e-3)
    (product,) = (
        n for n in compiled.get_runtime_model().get_ops() if n.rt_info["layerType"] == "MatMul"
    )
    assert [list(port.get_shape()) for port in (product.input(0), product.output(0))] == [
        [600, 1008]
    ] * 2


def test_the_odd_widths_of_a_large_convolution_are_filled_up():
    x, filters, bias = random(1, 85, 56, 56), weights(255, 85, 3, 3), random(255)
    expected = functional.conv2d(*map(torch.from_numpy, (x, filters, bias)), padding=1).numpy()
    compiled = check(
        lambda x: ops.convolution(x, filters, *[[1, 1]] * 4) + bias[:, None, None],
        [x],
        expected,
        config=F16 | LIBRARY,
        tolerance=3e-3,
    )
    shapes = [list(node.output(0).shape) for node in compiled.get_runtime_model().get_ordered_ops()]
    assert shapes[1:3] == [[1, 56, 56, 88], [1, 56, 56, 256]]
