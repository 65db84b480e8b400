import numpy as np
import openvino.opset16 as ops
import pytest
import torch

from support import F16, assert_close, build, check, compile_on_gpu, random, steps
from support.nodes import node

both_shapes = pytest.mark.parametrize("dynamic", [False, True])


def top_k(x, k, axis=-1, mode="max"):
    values, order = torch.sort(torch.from_numpy(x), dim=axis, descending=mode == "max", stable=True)
    return [t.narrow(axis, 0, min(k, x.shape[axis])).numpy() for t in (values, order)]


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.float64, np.int8, np.int64, np.uint8])
def test_top_k_is_stable_in_every_type(dtype):
    x = random(3, 37, 2, dtype=np.int32).astype(dtype)
    if x.dtype.kind == "f":
        x[0, :7, 0] = [np.nan, -0.0, np.inf, 0.0, -np.inf, -np.nan, -0.0]
        x[1, :, 1] = np.nan
    else:
        x[0, :2, 0] = np.iinfo(dtype).max, np.iinfo(dtype).min
    cases = [(k, mode) for k in (1, 37) for mode in ("max", "min")]
    check(
        lambda x: [ops.topk(x, k, 1, mode, "value", "i64", True) for k, mode in cases],
        [x],
        [result for k, mode in cases for result in top_k(x, k, 1, mode)],
    )


def test_top_k_takes_any_shape_and_k_with_the_same_kernels(meter):
    model = build(
        lambda x, k: ops.topk(x, k, -1, "max", "value"), random(1, 1), np.array(1), dynamic=True
    )
    compiled = compile_on_gpu(model)
    before = meter.calls()
    sizes = [(70, 1, 1), (300, 5, 2), (2, 1024, 1024), (2, 1025, 1025), (3, 5000, 1500), (2, 3, 9)]
    for rows, length, k in [*sizes, (2, 7, 0), (0, 4, 2), (2, 0, 2)]:
        x = random(rows, length).round(1)
        assert_close(compiled([x, np.array(k)]).to_tuple(), top_k(x, k), 0)
    assert (meter.calls() - before)["nvrtcCompileProgram"] == 0


def test_top_k_of_a_vocabulary():
    x = random(1, 150_000)
    check(lambda x: ops.topk(x, 50, -1, "max", "value"), [x], top_k(x, 50), tolerance=0)


@pytest.mark.parametrize("opset", [1, 3, 11])
def test_top_k_by_index(opset):
    x = random(9, 4)
    order = np.sort(top_k(x, 3, 0, "min")[1], 0)
    attributes = {"axis": 0, "mode": "min", "sort": "index", "index_element_type": "i32"}
    expected = [np.take_along_axis(x, order, 0), order]
    check(lambda x: node("TopK", opset, x, 3, **attributes), [x], expected)


@both_shapes
def test_an_arg_max_is_one_kernel(dynamic):
    x = random(4, 3000)
    compiled = check(
        lambda x: ops.topk(ops.negative(x), 1, 1, "max", "none").output(1),
        [x],
        x.argmin(1)[:, None],
        dynamic=dynamic,
        config=F16,
    )
    assert len(steps(compiled)) == 1


@pytest.mark.parametrize(
    ("shape", "dtype", "dynamic"),
    [
        ((5, 3), np.float32, False),
        ((300, 3), np.float32, False),
        ((5000, 2), np.int64, True),
        ((0, 2), np.int64, True),
        ((40, 2), np.int8, False),
    ],
)
def test_cum_sum(shape, dtype, dynamic):
    x = random(*shape, dtype=dtype)
    wide = x.astype(np.float64) if dtype is np.float32 else x
    forward = np.cumsum(wide, 0, wide.dtype)
    backward = np.cumsum(wide[::-1], 0, wide.dtype)[::-1]
    check(
        lambda x: [ops.cum_sum(x, 0, *flags) for flags in ((False, False), (True, True))],
        [x],
        [forward, backward - wide],
        dynamic=dynamic,
    )


def test_cum_sum_adds_in_f32_and_keeps_an_infinity_behind_it():
    x = np.ones(3000, np.float16)
    x[2500] = np.inf
    expected = np.concatenate([[0], np.cumsum(x[:-1], dtype=np.float64)]).astype(np.float16)
    check(lambda x: ops.cum_sum(x, 0, True), [x], expected, tolerance=0)


def test_non_zero_follows_the_data():
    compiled = compile_on_gpu(build(ops.non_zero, random(1, 1, 1), dynamic=True))
    special = np.float32([[[np.nan, -0.0, 1e-30]]])
    for x in (random(3, 40, 21).round(), random(2, 3, 4) * 0, random(2, 0, 3), special):
        assert_close(compiled([x]).to_tuple(), np.array(np.nonzero(x)))


@pytest.mark.parametrize("x", [np.array([[True, False], [True, True]]), np.zeros((0, 2), np.int32)])
def test_non_zero_of_a_static_shape(x):
    check(lambda x: ops.non_zero(x, "i32"), [x], np.array(np.nonzero(x)))


@pytest.mark.parametrize(
    ("shape", "axis", "dynamic"),
    [((50, 30), None, True), ((0, 3), None, True), ((2, 1100, 2), 1, False), ((1,), None, False)],
)
def test_unique(shape, axis, dynamic):
    x = random(*shape).round()
    values, first, inverse, counts = np.unique(x, True, True, True, axis)
    inverse = inverse.ravel()
    order = np.argsort(first)
    unsorted = [values.take(order, axis), first[order], np.argsort(order)[inverse], counts[order]]
    check(
        lambda x: [ops.unique(x, axis, ordered) for ordered in (True, False)],
        [x],
        [values, first, inverse, counts, *unsorted],
        dynamic=dynamic,
    )


@both_shapes
@pytest.mark.parametrize("bounds", [np.float32([-1, 0, 0, 2]), np.int64([0, 1]), np.float32([])])
def test_bucketize(bounds, dynamic):
    x = np.float32([[-np.inf, -1, -0.5, 0], [0.5, 2, 3, np.nan]])
    check(
        lambda *x: [ops.bucketize(*x, "i32", right) for right in (True, False)],
        [x, bounds],
        [np.searchsorted(bounds, x, side) for side in ("left", "right")],
        dynamic=dynamic,
    )


@both_shapes
def test_search_sorted(dynamic):
    rows, values = np.sort(random(2, 3, 11, dtype=np.int32)), random(2, 3, 50, dtype=np.int32)
    tensors = torch.from_numpy(rows), torch.from_numpy(values)
    check(
        lambda *x: [ops.search_sorted(*x, right) for right in (False, True)],
        [rows, values],
        [torch.searchsorted(*tensors, right=right).numpy() for right in (False, True)],
        dynamic=dynamic,
    )
