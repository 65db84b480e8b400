"""Where TF32, f16 or a rewrite could change an answer by more than rounding, it does not."""

import io

import numpy as np
import onnx.parser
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
    core,
    need_tensor_cores,
    random,
    real,
    relative_error,
    step_counts,
    steps,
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
    "constant picks": (lambda ids: matmul(ONE_HOT, ids), IDS),
    "one-hot": (lambda k, ids: matmul(ops.one_hot(k, 64, real(1), real(0), -1), ids), PICKS, IDS),
}


@pytest.mark.parametrize("config", [{}, F16, BF16])
@pytest.mark.parametrize("name", LOOKUPS)
def test_a_product_looks_whole_numbers_up_exactly(name, config):
    np.testing.assert_array_equal(run(*LOOKUPS[name], config=config)[0], IDS[PICKS])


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


def spelled_attention(q, k, v):
    return matmul(
        ops.softmax(
            ops.multiply(matmul(q, k, True), np.array(1 / 16, q.element_type.to_dtype())), -1
        ),
        v,
    )


def whole_attention(q, k, v):
    sixteenth = np.array(1 / 16, q.element_type.to_dtype())
    return ops.scaled_dot_product_attention(q, k, v, np.zeros_like(sixteenth), sixteenth)


@pytest.mark.parametrize("attention", [whole_attention, spelled_attention])
@pytest.mark.parametrize(("dtype", "config"), [(np.float16, {}), (np.float32, F16)])
@pytest.mark.parametrize("features", [256, 264])
def test_the_scores_of_wide_heads_are_f32(dtype, config, attention, features):
    q, k, v = random(3, 1, 2, 9, features).astype(np.float16).astype(dtype)
    q, k = dtype(np.float16(q + 100)), dtype(np.float16(k + 100))
    (got,) = run(attention, q, k, v, config=config)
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


POOLS = [
    lambda x: ops.max_pool(x, [2, 2], [1, 1], [0, 0], [0, 0], [2, 2]),
    lambda x: ops.adaptive_max_pool(x, np.int64([4, 6])),
]


@in_16_bits
@pytest.mark.parametrize("pool", POOLS)
def test_the_indices_of_a_pool(pool, dtype, config):
    x = np.random.default_rng(0).permutation(96).reshape(1, 1, 8, 12).astype(dtype) / 24 - 2
    _, indices = run(lambda x: pool(ops.sigmoid(x)), x, config=config)
    expected = F.max_pool2d(torch.from_numpy(np.float32(x)), 2, return_indices=True)[1]
    np.testing.assert_array_equal(indices, expected)


@pytest.mark.parametrize(("size", "weight", "scale"), [(1000, 0.02, 1e-5), (1e-3, 40, 2000)])
def test_an_extreme_scale_stays_out_of_f16_weights(size, weight, scale):
    x, w = np.float16(random(4, 64) * size), np.float16(random(64, 16) * weight)
    scales = np.full(16, scale, np.float16)
    (got,) = run(lambda x: ops.multiply(matmul(x, w), scales), x)
    assert relative_error(got, np.float64(x) @ w * scales) < 2e-3


def test_so_does_that_of_a_single_channel():
    x, w = np.float16(random(4, 64) * 1000), np.float16(random(64, 16) / 50)
    scales = np.float16([1e-5] + [1] * 15)
    (got,) = run(lambda x: ops.multiply(matmul(x, w), scales), x)
    assert relative_error(got[:, 0], (np.float64(x) @ w * scales)[:, 0]) < 2e-3


narrowed = pytest.mark.parametrize("config", [F16, BF16])


def against_f32(function, *arrays, config):
    model = build(function, *arrays)
    want = core().compile_model(model, "CPU", STRICT)(list(arrays)).to_tuple()
    return zip(compile_on_gpu(model, config)(list(arrays)).to_tuple(), want, strict=True)


def convolve(x, filters):
    return ops.convolution(x, filters, [1, 1], [0, 0], [0, 0], [1, 1])


GRID = np.float32(np.stack(np.meshgrid(np.linspace(-1, 1, 1920), np.linspace(-1, 1, 4)), -1)[None])
SAMPLING = {"align_corners": True, "mode": "bilinear", "padding_mode": "border"}
POINTS = np.concatenate([GRID, np.ones_like(GRID[..., :1])], -1)
GRIDS = {
    "plus a flow": lambda x: ops.add(GRID, ops.transpose(x, [0, 2, 3, 1]) * real(0)),
    "plus a layer": lambda x: ops.transpose(
        convolve(x, random(2, 2, 1, 1) / 1e6)
        + np.float32([[[1e-7]], [[0]]])
        + GRID.transpose(0, 3, 1, 2).copy(),
        [0, 2, 3, 1],
    ),
    "affine": lambda x: matmul(
        POINTS, ops.reduce_max(x, [0, 1, 2, 3]) * real(0) + np.eye(3, 2, dtype=np.float32)
    ),
}


@narrowed
@pytest.mark.parametrize("name", GRIDS)
def test_a_sampling_grid_stays_f32(name, config):
    image = random(1, 2, 4, 1920)
    for got, want in against_f32(
        lambda x: ops.grid_sample(x, GRIDS[name](x), SAMPLING), image, config=config
    ):
        assert relative_error(got, want) < 5e-3


@narrowed
def test_a_large_table_of_angles_stays_f32(config):
    angles = np.float32(np.arange(4000)[:, None] * 0.7 ** np.arange(16))

    def model(positions):
        rows = ops.gather(angles, positions, 0)
        return [ops.sin(rows), ops.cos(ops.concat([rows, rows], 1))]

    for got, want in against_f32(model, np.arange(3000, 4000), config=config):
        assert relative_error(got, want) < 1e-4


@narrowed
def test_a_large_table_of_whole_numbers_stays_f32(config):
    table = np.float32(np.arange(40000, 50000))
    (got,) = run(lambda k: ops.gather(table, k, 0), PICKS, config=config)
    np.testing.assert_array_equal(got, table[PICKS])


@narrowed
def test_the_offsets_that_keep_classes_apart_in_nms_stay_f32(config):
    corners = np.abs(random(1, 1200, 2)) * 20
    boxes, scores = np.concatenate([corners, corners + 9], 2), np.abs(random(1, 1, 1200))
    offsets = np.float32(np.arange(1200) % 8 * 7680.5)[None, :, None].repeat(4, 2)

    def model(boxes, scores):
        return ops.non_max_suppression(boxes + offsets, scores, np.int64(1200), real(0.4)).output(0)

    for got, want in against_f32(model, boxes, scores, config=config):
        np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize("config", [{}, F16])
@pytest.mark.parametrize("mark", ["precise_0", "disable_fp16_compression_0"])
def test_a_layer_that_the_model_marks_is_strict(mark, config):
    x, w, bias = random(5, 64), random(64, 32), random(32)

    def model(x):
        product = matmul(x, w)
        product.rt_info[mark] = ""
        return product + bias

    compiled = compile_on_gpu(build(model, x), config)
    assert relative_error(compiled(x)[0], np.float64(x) @ w + bias) < 1e-6
    if mark == "precise_0":
        imported = core().import_model(io.BytesIO(compiled.export_model().getvalue()), "NVIDIA")
        assert relative_error(imported(x)[0], np.float64(x) @ w + bias) < 1e-6


def test_what_a_model_casts_to_f32_is_stored_so():
    def model(x):
        wide = ops.tanh(ops.convert(x, "f32") * random(64, 128)) * real(1e6)
        return ops.convert(
            (wide - ops.transpose(ops.reduce_max(wide, [0], True), [0, 1])) / real(1e6), "f16"
        )

    x = random(64, 128, dtype=np.float16)
    compiled = compile_on_gpu(build(model, x), F16)
    assert (
        relative_error(compiled(x)[0], core().compile_model(build(model, x), "CPU", STRICT)(x)[0])
        < 1e-3
    )
    assert [step["runtimePrecision"] for step in steps(compiled)][-1] == "f16"


@pytest.mark.parametrize("dynamic", [False, True])
def test_logsumexp_of_infinite_rows(dynamic):
    def model(x):
        peak = ops.reduce_max(x, [1], True)
        return ops.squeeze(peak, [1]) + ops.log(ops.reduce_sum(ops.exp(x - peak), [1]))

    x = random(4, 40)
    x[0], x[1, 3], x[2, 5] = -np.inf, np.inf, np.nan
    check(model, [x], torch.logsumexp(torch.from_numpy(x), 1).numpy(), dynamic=dynamic)


def test_logsumexp_of_integers():
    def model(x):
        peak = ops.reduce_max(x, [1], True)
        return peak + ops.log(ops.reduce_sum(ops.exp(x - peak), [1], True))

    check(model, [np.int64([[3, 90], [7, -50]])], np.int64([[90], [7]]))


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_spelled_out_atan2_is_zero_at_the_origin_and_atan_of_a_quotient_is_not(dynamic):
    def model(y, x):
        angle = ops.atan(y / x)
        turned = ops.select(ops.greater(y, real(0)), angle + real(np.pi), angle - real(np.pi))
        return [ops.select(ops.less(x, real(0)), turned, angle), ops.atan(x / y)]

    y, x = np.float32([[0, 1, -1, 2, -2, 0], [0, 0, 0, -1, -1, 3]])
    with np.errstate(all="ignore"):
        check(model, [y, x], [np.arctan2(y, x), np.arctan(x / y)], dynamic=dynamic)


@pytest.mark.parametrize(("use", "kept"), [("Slice(x, zero, e)", 8), ("Gather(x, e)", None)])
def test_a_negative_quotient_rounds_down_only_where_the_declared_extents_need_it(use, kept):
    text = f"""<ir_version: 10, opset_import: ["": 21]> g (float[10] x) => (float[?] y)
        <int64[1] seven = {{7}}, int64[1] two = {{2}}, int64[1] zero = {{0}}>
        {{ n = Shape(x) d = Sub(seven, n) e = Div(d, two) y = {use} }}"""
    model, x = core().read_model(onnx.parser.parse_model(text).SerializeToString()), random(10)
    np.testing.assert_array_equal(compile_on_gpu(model)(x)[0], x[:kept] if kept else x[-1:])
