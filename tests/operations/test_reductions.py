"""Reductions and normalisations, in each way that threads can share a row."""

import numpy as np
import openvino.opset16 as ops
import pytest

from support import F16, assert_close, build, check, compile_on_gpu, random, real, step_counts

both = pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])


def softmax(x, axis):
    weights = np.exp(x - x.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


def standardised(x, axes, epsilon=1e-5):
    x = x.astype(np.float64)
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


@both
@pytest.mark.parametrize("axes", [(), (0,), (2,), (0, 2), (0, 1, 2)])
def test_each_reduction(axes, dynamic):
    x = random(3, 40, 7)
    wide = x.astype(np.float64)
    rows = {
        ops.reduce_sum: wide.sum(axes),
        ops.reduce_mean: wide.mean(axes),
        ops.reduce_max: wide.max(axes),
        ops.reduce_min: wide.min(axes),
        ops.reduce_prod: wide.prod(axes),
        ops.reduce_l1: np.abs(wide).sum(axes),
        ops.reduce_l2: np.sqrt((wide**2).sum(axes)),
    }
    check(lambda x: [f(x, np.int64(axes)) for f in rows], [x], [*rows.values()], dynamic=dynamic)


def test_integers_and_booleans_reduce_exactly():
    x = random(5, 100, dtype=np.int64) + 2**55
    check(lambda x: [ops.reduce_sum(x, 1), ops.reduce_max(x, 1)], [x], [x.sum(1), x.max(1)])
    flags = random(9, 40) > np.linspace(-4, 4, 9)[:, None]
    both_ways = [flags.all(1), flags.any(1)]
    check(lambda x: [ops.reduce_logical_and(x, 1), ops.reduce_logical_or(x, 1)], [flags], both_ways)


def test_a_maximum_keeps_nan():
    x = random(3, 200)
    x[1, 77] = np.nan
    check(lambda x: ops.reduce_max(x, 1), [x], x.max(1))


@pytest.mark.parametrize("dynamic", [False, [0], True])
def test_a_long_sum_is_shared_between_blocks(simulator, dynamic):
    x = random(2, 300_007)
    compiled = compile_on_gpu(build(lambda x: ops.reduce_sum(x, 1), x, dynamic=dynamic))
    with simulator.profiled() as launches:
        assert_close(compiled(x).to_tuple(), x.sum(1, np.float64), 1e-4)
    assert len(launches) == 2 and launches[0].blocks >= 160
    # Only a static step knows that it takes two launches.
    assert step_counts(compiled) == {"Reduce": 1 if dynamic else 2}


@both
def test_long_columns_are_shared_between_threads(dynamic):
    x = random(2, 101, 99, 8)
    axes = np.int64([1, 2])
    check(
        lambda x: [ops.reduce_mean(x, axes), ops.reduce_min(x, axes)],
        [x],
        [x.mean((1, 2), np.float64), x.min((1, 2))],
        dynamic=dynamic and [0],
    )


@both
@pytest.mark.parametrize("length", [1, 3, 8, 33, 100, 768, 4096, 4100, 5001])
def test_softmax_is_one_kernel_for_any_row(length, dynamic):
    x = random(5, length) * 4
    compiled = check(lambda x: ops.softmax(x, -1), [x], softmax(np.float64(x), -1), dynamic=dynamic)
    assert sum(step_counts(compiled).values()) == 1


@both
def test_normalisations(dynamic):
    x, scale, bias = random(2, 6, 5, 4), random(6, seed=1), random(6, seed=2)
    gamma, beta = scale[:, None, None], bias[:, None, None]
    grouped = standardised(x.reshape(2, 3, -1), 2).reshape(x.shape)
    cases = [
        (
            lambda x: ops.mvn(x, np.int64([1, 3]), True, 1e-5, "inside_sqrt"),
            standardised(x, (1, 3)),
        ),
        (lambda x: ops.group_normalization(x, scale, bias, 3, 1e-5), grouped * gamma + beta),
        (lambda x: ops.log_softmax(x, 1), np.log(softmax(np.float64(x), 1))),
        (
            lambda x: ops.normalize_l2(x, np.int64([1]), 0.5, "add"),
            x / np.sqrt((x**2).sum(1, keepdims=True) + 0.5),
        ),
        (
            lambda x: ops.batch_norm_inference(x, scale, bias, bias, scale**2, 0.1),
            (x - beta) / np.sqrt(gamma**2 + 0.1) * gamma + beta,
        ),
    ]
    check(lambda x: [f(x) for f, _ in cases], [x], [y for _, y in cases], dynamic=dynamic)


@pytest.mark.parametrize("axis", [-1, 1])
def test_spelled_out_norms_survive_large_activations_in_f16(axis):
    """The squares pass 65504, so they must never be stored in 16 bits."""
    x, w = random(2, 64, 64) * 900, np.eye(64, dtype=np.float32)

    def model(x):
        x = ops.matmul(x, w, False, False)
        squares = ops.power(x, np.float32(2))
        rms = x / ops.sqrt(ops.reduce_mean(squares, axis, True) + real(1e-6))
        centred = x - ops.reduce_mean(x, axis, True)
        variance = ops.reduce_mean(centred * centred, axis, True)
        return [rms, centred / ops.sqrt(variance + real(1e-5))]

    rms = x / np.sqrt((np.float64(x) ** 2).mean(axis, keepdims=True))
    check(model, [x], [rms, standardised(x, axis)], config=F16, tolerance=3e-3)


def test_squares_that_reach_memory_keep_their_range_in_f16():
    x = random(64, 300) * 900

    def model(x):
        squares = ops.power(ops.matmul(x, np.eye(300, dtype=np.float32), False, False), real(2))
        squares = squares * ops.reduce_mean(squares, 1, True)
        return [ops.reduce_mean(squares, 0), ops.reduce_mean(squares, 1)]

    squares = np.float64(x) ** 2
    squares *= squares.mean(1, keepdims=True)
    check(model, [x], [squares.mean(0), squares.mean(1)], config=F16, tolerance=3e-3)


def test_a_fully_masked_row_stays_finite_in_f16():
    x, w = random(4, 32), np.eye(32, dtype=np.float32)
    keep = np.float32(np.arange(32) < np.array([[32], [5], [0], [1]]))
    lowest = np.finfo(np.float32).min

    def model(x, keep):
        return ops.softmax(ops.matmul(x, w, False, False) + (real(1) - keep) * real(lowest), -1)

    check(model, [x, keep], softmax(x + (1 - keep) * lowest, -1), config=F16, tolerance=2e-3)


@pytest.mark.parametrize("axis", [0, -1])
def test_a_scalar_reduces_to_itself(axis):
    x = np.array(-2, np.float32)
    functions = [ops.reduce_sum, ops.reduce_max, ops.reduce_mean, ops.reduce_l2]
    check(lambda x: [f(x, [axis]) for f in functions], [x], [x, x, x, -x])
