"""Where TF32, f16 or a rewrite could change an answer by more than rounding, it does not."""

import numpy as np
import openvino.opset16 as ops
import pytest
import torch
import torch.nn.functional as F

from support import (
    BF16,
    F16,
    STRICT,
    build,
    check,
    compile_on_gpu,
    need_tensor_cores,
    random,
    real,
    relative_error,
    step_counts,
)

LOWEST = np.finfo(np.float32).min
IDS = np.float32(np.random.default_rng(0).integers(30000, 60000, (64, 24)))
PICKS = np.array([3, 63, 0, 17])


def matmul(a, b, transposed=False):
    return ops.matmul(a, b, False, transposed)


def run(function, *arrays, config=None, dynamic=False):
    model = build(function, *arrays, dynamic=dynamic)
    return compile_on_gpu(model, config or {})(list(arrays)).to_tuple()


def test_only_long_sums_use_tf32_and_each_shape_decides_anew():
    need_tensor_cores()
    model = build(lambda a, b: matmul(a, b, True), random(9, 3), random(9, 3), dynamic=[1])
    compiled = compile_on_gpu(model, {})
    for inner in [3, 64, 16, 17]:
        a, b = random(9, inner), random(9, inner, seed=1)
        error = relative_error(compiled([a, b])[0], np.float64(a) @ b.T)
        assert error < 1e-6 if inner <= 16 else 1e-5 < error < 1e-3


def test_a_colour_matrix_as_a_convolution_is_strict():
    x, w = random(1, 3, 8, 8), random(3, 3, 1, 1)
    (got,) = run(lambda x: ops.convolution(x, w, [1, 1], [0, 0], [0, 0], [1, 1]), x)
    assert relative_error(got, np.einsum("nchw,kc->nkhw", np.float64(x), w[..., 0, 0])) < 1e-6


def test_a_short_contraction_is_strict():
    a, b = random(5, 2, 4, 3), random(3, 2, 6, 7)
    (got,) = run(lambda a, b: ops.einsum([a, b], "abcd,dbef->aecf"), a, b)
    assert relative_error(got, np.einsum("abcd,dbef->aecf", np.float64(a), b)) < 1e-6


ONE_HOT = np.eye(64, dtype=np.float32)[PICKS]
LOOKUPS = {
    "constant": (lambda hot: matmul(hot, IDS), ONE_HOT),
    "cast constant": (lambda hot: matmul(hot, ops.convert(np.int32(IDS), "f32")), ONE_HOT),
    "integers": (lambda hot, ids: matmul(hot, ops.convert(ids, "f32")), ONE_HOT, np.int64(IDS)),
    "booleans": (lambda hot, ids: matmul(ops.convert(hot, "f32"), ids), ONE_HOT > 0, IDS),
    "one-hot": (lambda k, ids: matmul(ops.one_hot(k, 64, real(1), real(0), -1), ids), PICKS, IDS),
}


@pytest.mark.parametrize("name", LOOKUPS)
def test_a_product_looks_whole_numbers_up_exactly(name):
    np.testing.assert_array_equal(run(*LOOKUPS[name])[0], IDS[PICKS])


def attend(scores, v):
    return (torch.softmax(torch.from_numpy(scores), -1) @ torch.from_numpy(np.float64(v))).numpy()


@pytest.mark.parametrize(("config", "tolerance"), [(STRICT, 1e-5), ({}, 1e-2), (F16, 1e-2)])
@pytest.mark.parametrize("filler", [-np.inf, LOWEST])
@pytest.mark.parametrize("queries", [1, 6])
def test_a_select_in_attention_hides_nan_and_infinity(queries, filler, config, tolerance):
    q, k, v = random(1, 2, queries, 16), random(1, 2, 7, 16), random(1, 2, 7, 16, seed=1)
    k[..., 0, :], k[..., 1, 0], keep = np.nan, np.inf, np.arange(7) > 1

    def model(q, k, v, keep):
        return matmul(ops.softmax(ops.select(keep, matmul(q, k, True), real(filler)), -1), v)

    expected = attend(np.where(keep, np.float64(q) @ k.swapaxes(2, 3), filler), v)
    compiled = check(model, [q, k, v, keep], expected, config=config, tolerance=tolerance)
    assert step_counts(compiled)["ScaledDotProductAttention"] == 1


@pytest.mark.parametrize("first", ["select", "add"])
def test_a_select_replaces_an_earlier_mask(first):
    q, k, v = random(3, 1, 2, 6, 16)
    keep = np.tril(np.ones((6, 6), bool), -1)

    def model(q, k, v, keep):
        scores = matmul(q, k, True)
        if first == "add":
            scores += ops.select(keep, real(0), real(LOWEST))
        else:
            scores = ops.select(keep, scores, real(LOWEST))
        return matmul(ops.softmax(ops.select(keep, scores, real(LOWEST)), -1), v)

    check(
        model, [q, k, v, keep], attend(np.where(keep, np.float64(q) @ k.swapaxes(2, 3), LOWEST), v)
    )


@pytest.mark.parametrize(("dtype", "config"), [(np.float16, {}), (np.float32, F16)])
def test_the_scores_of_wide_heads_are_f32(dtype, config):
    q, k, v = random(3, 1, 2, 9, 256).astype(np.float16).astype(dtype)
    q, k = dtype(np.float16(q + 100)), dtype(np.float16(k + 100))
    (got,) = run(ops.scaled_dot_product_attention, q, k, v, config=config)
    assert relative_error(got, attend(np.float64(q) @ k.swapaxes(2, 3) / 16, v)) < 5e-2


in_16_bits = pytest.mark.parametrize(
    ("dtype", "config"), [(np.float16, {}), (np.float32, F16), (np.float32, BF16)]
)


@in_16_bits
@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("with_values", [False, True])
@pytest.mark.parametrize(("shape", "axis"), [((5, 300), 1), ((300, 8), 0), ((2, 70000), 1)])
def test_a_tensor_holds_its_own_maximum(shape, axis, with_values, dynamic, dtype, config):
    def model(x):
        y = ops.sigmoid(x)
        largest = ops.reduce_max(y, [axis], True)
        return [ops.equal(y, largest), *([ops.negative(largest), ops.exp(y)] * with_values)]

    x = random(*shape, dtype=dtype)
    found = run(model, x, config=config, dynamic=dynamic)[0]
    assert np.take_along_axis(found, x.argmax(axis, keepdims=True), axis).all()


@in_16_bits
def test_the_indices_of_a_pool(dtype, config):
    x = np.random.default_rng(0).permutation(96).reshape(1, 1, 8, 12).astype(dtype) / 24 - 2
    _, indices = run(
        lambda x: ops.max_pool(ops.sigmoid(x), [2, 2], [1, 1], [0, 0], [0, 0], [2, 2]),
        x,
        config=config,
    )
    expected = F.max_pool2d(torch.from_numpy(np.float32(x)), 2, return_indices=True)[1]
    np.testing.assert_array_equal(indices, expected)


@pytest.mark.parametrize(("size", "weight", "scale"), [(1000, 0.02, 1e-5), (1e-3, 40, 2000)])
def test_an_extreme_scale_stays_out_of_f16_weights(size, weight, scale):
    x, w = np.float16(random(4, 64) * size), np.float16(random(64, 16) * weight)
    scales = np.full(16, scale, np.float16)
    (got,) = run(lambda x: ops.multiply(matmul(x, w), scales), x)
    assert relative_error(got, np.float64(x) @ w * scales) < 2e-3
