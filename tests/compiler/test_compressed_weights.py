"""Weights of at most 8 bits stay that small in device memory."""

import gc

import numpy as np
import openvino.opset16 as ops
import pytest

from support import (
    BF16,
    F16,
    LIBRARY,
    OWN,
    STRICT,
    assert_close,
    build,
    check,
    compile_on_gpu,
    implementations,
    random,
)
from support.packed import compressed, numbers, packed_constant


def linear(x, weights):
    return ops.matmul(x, weights, False, True)


@pytest.mark.parametrize(
    ("name", "depth", "group", "zero_points"),
    [
        ("u8", 80, None, "each"),
        ("i8", 2064, None, None),
        ("u4", 256, 128, "each"),
        ("u4", 1152, 32, 8),
        ("i4", 96, 16, None),
        ("i4", 71, None, None),
        ("u2", 128, 64, "each"),
        ("u1", 72, 12, None),
        ("nf4", 128, 64, None),
        ("f8e4m3", 72, None, None),
    ],
)
def test_any_number_of_rows_runs_on_one_compilation(meter, name, depth, group, zero_points):
    node, weights = compressed(name, 67, depth, group, zero_points)
    compiled = compile_on_gpu(build(lambda x: linear(x, node), random(1, 1, depth), dynamic=[0, 1]))
    assert implementations(compiled) == ["packed_matmul"]
    before = meter.calls()
    for batch, rows, library_calls in [(1, 1, 0), (2, 4, 0), (1, 0, 0), (3, 3, 1)]:
        x = random(batch, rows, depth)
        assert_close(compiled(x).to_tuple(), x @ weights.T, 1e-4)
        used = meter.calls() - before
        assert used["cublasLtMatmul"] == library_calls
    assert used["nvrtcCompileProgram"] == 0


@pytest.mark.parametrize(("rows", "expected"), [(8, ["packed_matmul"]), (9, ["unpack+cublaslt"])])
def test_a_static_shape_gets_only_its_own_branch(rows, expected):
    node, weights = compressed("u4", 64, 128, 32, "each")
    x, bias, residual = random(rows, 128), random(64), random(rows, 64)
    compiled = check(
        lambda x, residual: ops.relu(linear(x, node) + bias + residual),
        [x, residual],
        np.maximum(x @ weights.T + bias + residual, 0),
        tolerance=1e-4,
    )
    assert implementations(compiled) == expected


@pytest.mark.parametrize(("config", "tolerance"), [(F16, 5e-3), (BF16, 4e-2)])
@pytest.mark.parametrize("rows", [2, 11])
def test_a_feed_forward_block_in_16_bits(rows, config, tolerance):
    (up, up_values), (down, down_values) = compressed("i4", 128, 64, 32), compressed("i8", 64, 128)
    x, bias = random(rows, 64) / 4, random(128)
    h = x @ up_values.T + bias
    h = 0.5 * h * (1 + np.tanh(np.sqrt(2 / np.pi) * (h + 0.044715 * h**3)))
    check(
        lambda x: linear(ops.gelu(linear(x, up) + bias, "tanh"), down),
        [x],
        h @ down_values.T,
        dynamic=[0],
        config=config,
        tolerance=tolerance,
    )


@pytest.mark.parametrize(
    ("last", "kernels"), [("u4", ["packed_matmul", "generated"]), ("u8", ["packed_matmul"] * 2)]
)
def test_siblings_merge_where_they_are_compressed_alike(last, kernels):
    parts = [
        compressed(name, 48, 128, 64, "each", seed) for seed, name in enumerate(["u4", "u4", last])
    ]
    x = random(1, 128)
    q, k, v = (x @ values.T for _, values in parts)

    def model(x):
        q, k, v = (linear(x, node) for node, _ in parts)
        return q * ops.constant(np.float32(0.125)) * k + ops.abs(v)

    compiled = check(model, [x], q * 0.125 * k + np.abs(v), tolerance=1e-4)
    assert implementations(compiled) == kernels


@pytest.mark.parametrize("offset", [8, 3])
def test_transposed_weights_and_strided_data(offset):
    codes, scales = random(96, 48, dtype=np.int8), random(48)
    x = random(2, 112)
    node = ops.multiply(ops.constant(scales), ops.convert(codes, "f32"))
    compiled = check(
        lambda x: ops.matmul(ops.slice(x, [offset], [offset + 96], [1], [1]), node, False, False),
        [x],
        x[:, offset : offset + 96] @ (codes * scales.astype(np.float64)),
    )
    assert implementations(compiled) == ["packed_matmul"]


@pytest.mark.parametrize("name", ["f4e2m1", "codebook"])
def test_scales_that_are_codes_themselves(name):
    generator = np.random.default_rng(0)
    codes, powers = generator.integers(0, 16, (48, 3, 32)), generator.integers(120, 128, (48, 3, 1))
    if name == "codebook":
        table = random(16)
        node = ops.gather(table, ops.convert(packed_constant("u4", codes), "u8"), 0)
    else:
        table, node = numbers(name, np.arange(16)), ops.convert(packed_constant(name, codes), "f32")
    node = ops.reshape(
        ops.convert(packed_constant("f8e8m0", powers), "f32") * node, [48, 96], False
    )
    x, weights = random(3, 96), (table[codes] * 2.0 ** (powers - 127)).reshape(48, 96)
    assert implementations(check(lambda x: linear(x, node), [x], x @ weights.T)) == [
        "packed_matmul"
    ]


def test_a_batch_of_matrices_is_unpacked_in_each_inference():
    node, weights = compressed("u4", 3 * 32, 64, 32, "each")
    x = random(3, 2, 64)
    compiled = check(
        lambda x: linear(x, ops.reshape(node, [3, 32, 64], False)),
        [x],
        x @ weights.reshape(3, 32, 64).transpose(0, 2, 1),
        tolerance=1e-4,
    )
    assert implementations(compiled) == ["unpack+cublaslt"]


def test_many_rows_run_where_cublaslt_offers_nothing(simulator):
    node, weights = compressed("i4", 64, 96, 32)
    x = random(9, 96)
    with simulator.no_algorithms():
        check(lambda x: linear(x, node), [x], x @ weights.T, dynamic=[0], tolerance=1e-4)


@pytest.mark.parametrize(("name", "group"), [("u8", None), ("u4", 32), ("nf4", 32)])
def test_a_gather_unpacks_only_what_it_reads(name, group):
    node, table = compressed(name, 100, 64, group, None if name == "nf4" else "each")
    tokens = np.array([[3, 99, -1, 100, 0]])
    expected = np.where(tokens[..., None] < 100, table[tokens % 100], 0)
    compiled = check(lambda t: ops.gather(node, t, 0), [tokens], expected, dynamic=True)
    assert implementations(compiled) == ["generated"]


@pytest.mark.parametrize("config", [STRICT, F16])
@pytest.mark.parametrize(("name", "group", "bits"), [("u8", None, 8.1), ("u4", 128, 4.2)])
def test_a_tied_embedding_lies_once_in_device_memory(meter, name, group, bits, config):
    node, table = compressed(name, 1024, 512, group, "each")
    tokens = np.array([5])
    model = build(lambda t: linear(ops.gather(node, t, 0), node), tokens, dynamic=True)
    gc.collect()
    before = meter.counters()
    compiled = compile_on_gpu(model, config)
    assert_close(compiled(tokens).to_tuple(), table[tokens] @ table.T, 2e-3)
    activations = 16 << 10
    assert (meter.counters() - before).live_device_bytes < table.size * bits / 8 + activations


@pytest.mark.parametrize(("config", "tolerance"), [({}, 0), (F16, 1e-3)])
@pytest.mark.parametrize(
    ("rows", "kernels", "taken"), [(1, OWN, "packed_matmul"), (12, LIBRARY, "unpack+cublaslt")]
)
def test_dynamic_quantization_multiplies_as_reals(rows, kernels, taken, config, tolerance):
    generator = np.random.default_rng(0)
    x, zero = generator.integers(0, 256, (1, rows, 96), np.uint8), np.array(3, np.uint8)
    codes = generator.integers(0, 128, (96, 48), np.int8)
    scale = np.float32(2**-10)

    def model(x, zero):
        weights = ops.convert(codes, "i32") - ops.convert(ops.constant(np.int8(-2)), "i32")
        sums = ops.matmul(ops.convert(x, "i32") - ops.convert(zero, "i32"), weights, False, False)
        return ops.multiply(ops.convert(sums, "f32"), scale)

    expected = (x - 3.0) @ (codes + 2.0) * scale
    compiled = check(
        model, [x, zero], expected, dynamic=[1], config=config | kernels, tolerance=tolerance
    )
    assert taken in implementations(compiled)
