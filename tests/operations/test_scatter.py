import numpy as np
import openvino.opset16 as ops
import pytest
import torch

from support import F16, check, random, step_counts, steps
from support.nodes import node

both_shapes = pytest.mark.parametrize("dynamic", [False, True])


def positions(extent, *shape):
    """Indices from both ends, with duplicates."""
    return np.random.default_rng(1).integers(-extent, extent, shape)


@pytest.mark.parametrize(("shape", "dynamic"), [((), False), ((3,), False), ((4, 5), True)])
def test_scatter_update_keeps_the_last_duplicate(shape, dynamic):
    data, at, updates = random(2, 6, 3), positions(6, *shape), random(2, *shape, 3, seed=1)
    expected = data.copy()
    for k in np.ndindex(shape):
        expected[:, at[k]] = updates[(slice(None), *k)]
    check(lambda *x: ops.scatter_update(*x, -2), [data, at, updates], expected, dynamic=dynamic)


@pytest.mark.parametrize("with_initial", [True, False])
@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_scatter_elements_reductions(dtype, with_initial):
    data, at = random(4, 9, 3, dtype=dtype), positions(9, 3, 12, 2)
    updates = random(3, 12, 2, dtype=dtype)
    names = {"sum": "sum", "prod": "prod", "min": "amin", "max": "amax", "mean": "mean"}
    tensors = [torch.from_numpy(x) for x in (data, at % 9, updates)]
    expected = [
        tensors[0].scatter_reduce(1, *tensors[1:], name, include_self=with_initial).numpy()
        for name in names.values()
    ]
    check(
        lambda *x: [ops.scatter_elements_update(*x, 1, name, with_initial) for name in names],
        [data, at, updates],
        expected,
        dynamic=with_initial,
    )


@both_shapes
def test_scatter_nd_reductions(dynamic):
    data, updates = random(4, 5, 3), random(2, 9, 3)
    at = np.stack([positions(4, 2, 9), positions(5, 2, 9)], -1).astype(np.int32)
    functions = {"sum": np.add, "sub": np.subtract, "prod": np.multiply, "min": np.minimum}
    functions |= {"max": np.maximum, "none": lambda _, new: new}
    expected = [data.astype(np.float64) for _ in functions]
    for result, function in zip(expected, functions.values(), strict=True):
        for k in np.ndindex(2, 9):
            result[tuple(at[k])] = function(result[tuple(at[k])], updates[k])
    check(
        lambda *x: [ops.scatter_nd_update(*x, name) for name in functions],
        [data, at, updates],
        expected,
        dynamic=dynamic and [0, 1],
    )


@pytest.mark.parametrize("repeats", [1, 4])
def test_indices_out_of_range_write_nothing(repeats):
    data = random(3, 4)
    at = np.tile([[0, 4], [3, 0], [-4, 3], [1, -5], [2**62, 1], [2, 1]], (repeats, 1))
    expected = data.copy()
    expected[2, 1] = 7
    added = data.copy()
    added[2, 1] += 7 * repeats
    check(
        lambda *x: [node("ScatterNDUpdate", 4, *x), ops.scatter_nd_update(*x, "sum")],
        [data, at, np.full(len(at), 7, np.float32)],
        [expected, added],
    )


def test_an_index_past_its_row_does_not_reach_the_next():
    data, at = np.zeros((2, 3), np.int32), np.array([[3, 1], [-4, 0]])
    check(
        lambda *x: node("ScatterElementsUpdate", 3, *x, 1),
        [data, at, np.ones((2, 2), np.int32)],
        np.array([[0, 1, 0], [1, 0, 0]]),
    )


def test_many_duplicates_add_up_in_order():
    at, updates = positions(50, 20_000), random(20_000)
    expected = np.zeros(50, np.float32)
    np.add.at(expected, at, updates)
    arrays = [np.zeros(50, np.float32), at, updates]
    check(lambda *x: ops.scatter_elements_update(*x, 0, "sum"), arrays, expected, tolerance=0)


@both_shapes
def test_no_updates(dynamic):
    data = random(3, 2)
    check(
        lambda *x: [ops.scatter_elements_update(*x, 0, name) for name in ("none", "sum")],
        [data, np.zeros((0, 2), np.int64), random(0, 2)],
        [data, data],
        dynamic=dynamic,
    )


def test_booleans_and_half_precision():
    flags, at = np.array([False, True, False]), np.array([0, 0, 1, 1])
    check(
        lambda *x: [ops.scatter_elements_update(*x, 0, name) for name in ("sum", "prod")],
        [flags, at, np.array([True, False, True, False])],
        [np.array([True, True, False]), np.array([False, False, False])],
    )
    check(
        lambda data, at, new: ops.scatter_elements_update(ops.relu(data), at, new, 0, "sum"),
        [np.float32([-1, 2, 3]), at, np.float32([1, 2, 3, 4])],
        np.array([3.0, 9, 3]),
        config=F16,
    )


def test_an_updated_shape_is_computed_on_the_host():
    def model(x):
        shape = ops.scatter_update(ops.shape_of(x), np.array([0, 1]), np.array([1, -1]), 0)
        return ops.relu(ops.reshape(x, shape, False))

    x = random(2, 3, 4)
    compiled = check(model, [x], np.maximum(x, 0).reshape(1, 6, 4), dynamic=True)
    assert len(steps(compiled)) == 1, step_counts(compiled)


@both_shapes
@pytest.mark.parametrize("part", [np.s_[1:3, :9:2], np.s_[3:0:-2, -1:-9:-3], np.s_[2:2, 1:5]])
def test_slice_scatter(part, dynamic):
    data = random(4, 7)
    expected = data.copy()
    updates = expected[part] = random(*data[part].shape, seed=1)
    bounds = np.array([[s.start or 0, s.stop, s.step or 1] for s in part]).T
    if dynamic:
        arrays = [data, updates, *map(np.ascontiguousarray, bounds)]
        check(ops.slice_scatter, arrays, expected, dynamic=[1])
    else:
        check(lambda *x: ops.slice_scatter(*x, *bounds), [data, updates], expected)


def test_updates_of_the_wrong_shape_are_refused():
    arrays = [random(4, 3), np.array([0, 1]), random(2, 2)]
    with pytest.raises(RuntimeError, match="an extent of the updates is 2 and not 3"):
        check(lambda *x: ops.scatter_update(*x, 0), arrays, [], dynamic=True)
