"""Reshaping, slicing, joining and gathering, against NumPy."""

import numpy as np
import openvino as ov
import openvino.opset16 as ops
import pytest

from support import assert_close, build, check, compile_on_gpu, random, real

X = random(2, 3, 4, 5)
both = pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])


def ints(*values):
    return np.int64(values)


CASES = {
    "Reshape": (lambda x: ops.reshape(x, ints(0, -1, 2), True), X.reshape(2, -1, 2)),
    "Transpose": (lambda x: ops.transpose(x, ints(2, 0, 3, 1)), X.transpose(2, 0, 3, 1)),
    "Transpose reversed": (lambda x: ops.transpose(x, ints()), X.T),
    "Squeeze": (lambda x: ops.squeeze(ops.unsqueeze(x, ints(0, -1)), ints(0)), X[..., None]),
    "Broadcast": (
        lambda x: ops.broadcast(x, ints(3, 1, 1, 1, 1), broadcast_spec="BIDIRECTIONAL"),
        np.broadcast_to(X, (3, *X.shape)),
    ),
    "Broadcast explicit": (
        lambda x: ops.broadcast(x, ints(2, 3, 6, 4, 5), ints(0, 1, 3, 4), "EXPLICIT"),
        np.broadcast_to(X[:, :, None], (2, 3, 6, 4, 5)),
    ),
    "Tile": (lambda x: ops.tile(x, ints(2, 1, 3, 1, 2)), np.tile(X, (2, 1, 3, 1, 2))),
    "Split": (lambda x: ops.split(x, 2, 2), np.split(X, 2, 2)),
    "VariadicSplit": (lambda x: ops.variadic_split(x, -1, ints(1, -1, 0)), np.split(X, [1, 5], 3)),
    "Concat of many": (lambda x: ops.concat([x] * 70, -2), np.concatenate([X] * 70, -2)),
    "Slice backward": (
        lambda x: ops.slice(x, ints(-1, 9), ints(-(2**63), 0), ints(-2, -1), ints(3, 1)),
        X[:, :0:-1, :, ::-2],
    ),
    "Slice empty": (lambda x: ops.slice(x, ints(3), ints(1), ints(1), ints(2)), X[:, :, 3:1]),
    "StridedSlice": (
        lambda x: ops.strided_slice(
            x, ints(-1, 0, 0, 3), ints(0, 0, 0, 0), ints(1, 1, 1, -1), [0, 0, 0, 0], [0, 0, 0, 1],
            [0, 1, 0, 0], [1, 0, 0, 0], [0, 0, 1, 0],
        ),
        X[-1, None, ..., 3::-1],
    ),
    "Pad that crops": (
        lambda x: ops.pad(x, ints(0, -1, 2, 0), ints(1, 0, -1, -2), "constant", np.float32(7)),
        np.pad(X[:, 1:, :-1, :-2], [(0, 1), (0, 0), (2, 0), (0, 0)], constant_values=7),
    ),
    "ShapeOf": (ops.shape_of, ints(*X.shape)),
    "Range": (
        lambda x: ops.range(np.int64(9), ops.gather(ops.shape_of(x), 0, 0), np.int64(-3), "i64"),
        np.arange(9, 2, -3),
    ),
    "Gather by batch": (
        lambda x: ops.gather(x, ints([3, -1], [0, 1]), 2, 1),
        np.stack([X[0][:, [3, 3]], X[1][:, [0, 1]]]),
    ),
    "GatherND": (
        lambda x: ops.gather_nd(x, ints([[2, -1]], [[0, 1]]), 1),
        np.stack([X[0, 2, -1], X[1, 0, 1]])[:, None],
    ),
    "GatherElements": (
        lambda x: ops.gather_elements(x, random(2, 3, 4, 7, dtype=np.int64) % 5, -1),
        np.take_along_axis(X, random(2, 3, 4, 7, dtype=np.int64) % 5, -1),
    ),
}  # fmt: skip


@both
@pytest.mark.parametrize("name", CASES)
def test_against_numpy(name, dynamic):
    check(CASES[name][0], [X], CASES[name][1], dynamic=dynamic, tolerance=0)


@both
def test_an_index_out_of_range_gives_zeros(dynamic):
    table, at = random(4, 8), ints(-5, -4, 3, 4, 2**40, -(2**63))
    expected = np.zeros((6, 8))
    expected[1:3] = table[[0, 3]]
    check(lambda x, i: ops.gather(x, i, 0), [table, at], expected, dynamic=dynamic)


def test_long_chains_of_dynamic_slices_stay_cheap():
    def model(x):
        a = b = x
        for _ in range(100):
            a, b = (
                ops.slice(y, ints(1), ints(2**62), ints(1)) for y in (ops.abs(a), ops.negative(b))
            )
        return a + b

    x = random(300)
    check(model, [x], (abs(x) + x)[100:], dynamic=True)


@pytest.mark.parametrize("between", [lambda x: x, ops.abs], ids=["views", "maps"])
def test_long_chains_of_shuffles_stay_cheap(between):
    def model(x):
        for _ in range(40):
            x = between(ops.transpose(ops.reshape(x, ints(5, 7), False), ints(1, 0)))
        return x

    expected = x = abs(random(35))
    for _ in range(40):
        expected = expected.reshape(5, 7).T
    check(model, [x], expected)


def test_empty_tensors_pass_through():
    a, b = np.zeros((0, 4), np.float32), random(3, 4)

    def model(a, b):
        return [ops.concat([a, b], 0), ops.relu(a), ops.reduce_sum(a, 0), ops.gather(a, ints(0), 0)]

    for dynamic in (False, True):
        check(model, [a, b], [b, a, np.zeros(4), np.zeros((1, 4))], dynamic=dynamic)


def test_a_shape_from_an_input_compiles_nothing(meter):
    compiled = compile_on_gpu(
        build(lambda x, s: ops.reshape(ops.relu(x), s, True), X, ints(1, 1, 1))
    )
    before = meter.counters()
    for shape, meant in [
        ((0, -1, 2), (2, 30, 2)),
        ((4, 5, 6), (4, 5, 6)),
        ((-1, 0, 1), (40, 3, 1)),
    ]:
        assert_close(compiled([X, ints(*shape)]).to_tuple(), np.maximum(X, 0).reshape(meant))
    assert (meter.counters() - before).kernels_compiled == 0


def test_a_shape_from_computed_data_is_read_from_the_device():
    def model(x):
        positives = ops.reduce_sum(
            ops.convert(ops.greater(x, np.float32(0)), np.int64), ints(0), True
        )
        return ops.slice(x, ints(0), positives, ints(1)) * real(2)

    compiled = compile_on_gpu(build(model, random(50)))
    for seed in [0, 1, 0, 0, 2]:
        x = random(50, seed=seed)
        assert_close(compiled(x).to_tuple(), x[: (x > 0).sum()] * 2)


def test_axes_from_an_input_compile_once_for_each_value(meter):
    compiled = compile_on_gpu(build(ops.reduce_sum, X, ints(0)))
    compiles = []
    for axis in [0, 3, 0, 3]:
        before = meter.counters()
        assert_close(compiled([X, ints(axis)]).to_tuple(), X.sum(axis))
        compiles.append((meter.counters() - before).kernels_compiled)
    assert compiles == [1, 1, 0, 0]


def test_an_input_of_any_rank():
    x = ops.parameter(ov.PartialShape.dynamic(), np.float32)
    compiled = compile_on_gpu(ov.Model([ops.abs(x)], [x]))
    for value in [X, X[0, 0], X[1, 1]]:
        assert_close(compiled(value).to_tuple(), np.abs(value))


def test_shapes_that_do_not_fit_name_the_layer_and_spoil_nothing():
    compiled = compile_on_gpu(build(lambda a, b: ops.add(a, b, name="sum"), X, X, dynamic=True))
    with pytest.raises(RuntimeError, match=r"Add 'sum'.* extent [25] does not broadcast to [25]"):
        compiled([X, X[..., :2]])
    assert_close(compiled([X, X]).to_tuple(), X + X)


@pytest.mark.large
def test_indexing_past_2_to_the_31():
    def model(x):
        return ops.slice(ops.bitwise_not(x), ints(2**31 + 5), ints(2**40), ints(1))

    x = np.zeros(2**31 + 64, np.uint8)
    x[-64:] = np.arange(64)
    for dynamic in (False, True):
        check(model, [x], ~x[2**31 + 5 :], dynamic=dynamic)


@pytest.mark.parametrize("as_input", [False, True])
@pytest.mark.parametrize(
    ("shape", "pattern", "expected"),
    [
        ((0, 8), [0, -1, 4], (0, 2, 4)),
        ((6, 0), [-1, 0], (6, 0)),
        ((2, 0, 6), [0, 0, -1, 2], (2, 0, 3, 2)),
    ],
)
def test_a_reshape_that_copies_an_empty_axis(shape, pattern, expected, as_input):
    x, pattern = random(*shape), np.int64(pattern)
    data = ops.parameter([-1] * len(shape), np.float32)
    given = ops.parameter([len(pattern)], np.int64)
    reshaped = ops.reshape(data, given if as_input else pattern, True)
    assert compile_on_gpu(ov.Model([reshaped], [data, given]))([x, pattern])[0].shape == expected
