"""The attention kernels, and the spellings that reach them."""

import numpy as np
import openvino.opset16 as ops
import pytest
import torch

from support import (
    BF16,
    F16,
    LIBRARY,
    OWN,
    STRICT,
    build,
    check,
    compile_on_gpu,
    need_tensor_cores,
    random,
    real,
    step_counts,
    steps,
)

MODES = {"strict": (STRICT, 1e-5), "tf32": ({}, 3e-3), "f16": (F16, 3e-3), "bf16": (BF16, 3e-2)}
LOWEST = np.finfo(np.float32).min


def operands(queries, keys, features=32, value_features=32, heads=2, key_heads=None):
    key_heads = key_heads or heads
    return [
        random(2, heads, queries, features),
        random(2, key_heads, keys, features, seed=1),
        random(2, key_heads, keys, value_features, seed=2),
    ]


def reference(*arrays, **options):
    tensors = [torch.from_numpy(a if a.dtype == bool else np.float64(a)) for a in arrays]
    return torch.nn.functional.scaled_dot_product_attention(*tensors, **options).numpy()


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "sizes",
    [
        (70, 131, 64, 64),
        (1, 300, 64, 64),
        (3, 9, 40, 24),
        (17, 5, 128, 128),
        (9, 9, 7, 5),
        (33, 70, 256, 256),
        (2, 40, 256, 192),
        (2, 1100, 32, 32),
        (5, 9, 264, 8),
    ],
)
def test_sizes_with_a_mask(sizes, mode):
    arrays = [*operands(*sizes), random(2, 1, sizes[0], sizes[1], seed=3)]
    config, tolerance = MODES[mode]
    check(
        ops.scaled_dot_product_attention,
        arrays,
        reference(*arrays),
        config=config,
        tolerance=tolerance,
    )


@pytest.mark.parametrize("mode", ["strict", "f16"])
@pytest.mark.parametrize(("queries", "keys"), [(150, 150), (2, 40)])
def test_causal(queries, keys, mode):
    arrays, (config, tolerance) = operands(queries, keys), MODES[mode]
    check(
        lambda *x: ops.scaled_dot_product_attention(*x, causal=True),
        arrays,
        reference(*arrays, is_causal=True),
        dynamic=[0, 2],
        config=config,
        tolerance=tolerance,
    )


@pytest.mark.parametrize(("queries", "features"), [(20, 32), (2, 32), (20, 160), (20, 264)])
@pytest.mark.parametrize("mode", ["strict", "f16"])
def test_a_query_with_every_key_masked_gives_zeros(queries, features, mode):
    mask = random(queries, 80) > 0
    mask[1] = False
    mask[0, :70] = False
    arrays, (config, tolerance) = [*operands(queries, 80, features), mask], MODES[mode]
    expected = np.nan_to_num(reference(*arrays))
    check(ops.scaled_dot_product_attention, arrays, expected, config=config, tolerance=tolerance)


@pytest.mark.parametrize("queries", [1, 30])
def test_grouped_heads_are_not_copied(queries):
    q, k, v = operands(queries, 50, heads=6, key_heads=2)

    def repeated(x):
        spread = ops.broadcast(ops.unsqueeze(x, 2), np.int64([2, 2, 3, 50, 32]))
        return ops.reshape(spread, np.int64([2, 6, 50, 32]), False)

    def model(q, k, v):
        attended = ops.scaled_dot_product_attention(q, repeated(k), repeated(v))
        return ops.transpose(attended, np.int64([0, 2, 1, 3]))

    compiled = check(model, [q, k, v], reference(q, k, v, enable_gqa=True).swapaxes(1, 2))
    assert step_counts(compiled) == {"ScaledDotProductAttention": 1}


def scale_after(q, k, mask):
    return ops.matmul(q, k, False, True) / real(32**0.5) + mask


def scale_both_before(q, k, mask):
    root = real(32**-0.25)
    return mask + ops.matmul(
        q * root, ops.transpose(k, np.int64([0, 1, 3, 2])) * root, False, False
    )


def select_mask(q, k, mask):
    scores = ops.matmul(q, k, False, True) * real(32**-0.5)
    return ops.select(ops.equal(mask, np.float32(0)), scores, LOWEST)


def merged_batch(q, k, mask):
    flat_q = ops.reshape(q, np.int64([4, 12, 32]), False)
    flat_k = ops.reshape(k, np.int64([4, 20, 32]), False)
    scores = ops.matmul(flat_q * real(32**-0.5), flat_k, False, True)
    return ops.maximum(ops.reshape(scores, np.int64([2, 2, 12, 20]), False) + mask, LOWEST)


@pytest.mark.parametrize("dynamic", [False, [0, 2]], ids=["static", "dynamic"])
@pytest.mark.parametrize("scores", [scale_after, scale_both_before, select_mask, merged_batch])
def test_spelled_out_attention_is_recognised(scores, dynamic):
    mask = np.where(np.arange(20) < np.array([20, 7])[:, None, None, None], np.float32(0), LOWEST)
    arrays = [*operands(12, 20), mask]

    def model(q, k, v, mask):
        return ops.matmul(ops.softmax(scores(q, k, mask), -1), v, False, False)

    counts = step_counts(check(model, arrays, reference(*arrays), dynamic=dynamic))
    assert counts["ScaledDotProductAttention"] == 1
    assert "MatMul" not in counts


def test_the_spelling_that_zeroes_fully_masked_rows_is_recognised():
    mask = np.where(np.arange(20) < np.array([0, 7])[:, None, None, None], 0, -np.inf)
    arrays = [*operands(12, 20), np.float32(mask)]

    def model(q, k, v, mask):
        weights = ops.softmax(scale_both_before(q, k, mask), -1)
        return ops.matmul(ops.select(ops.is_nan(weights), real(0), weights), v, False, False)

    assert "MatMul" not in step_counts(check(model, arrays, np.nan_to_num(reference(*arrays))))


def implementation(compiled):
    return next(s["primitiveType"] for s in steps(compiled) if s["layerType"].endswith("Attention"))


def test_16_bit_attention_uses_tensor_cores():
    need_tensor_cores()
    arrays = operands(40, 40)
    compiled = check(
        ops.scaled_dot_product_attention, arrays, reference(*arrays), config=F16, tolerance=3e-3
    )
    assert implementation(compiled) == "attention_tensor_cores"


def test_tensor_cores_that_disagree_with_the_plain_kernel_are_not_used(simulator, capfd):
    need_tensor_cores()
    arrays = operands(40, 40)
    with simulator.wrong_mma():
        compiled = check(
            ops.scaled_dot_product_attention, arrays, reference(*arrays), config=F16, tolerance=3e-3
        )
    assert implementation(compiled) == "attention_plain"
    assert capfd.readouterr().err.count("warning: Attention runs without tensor cores") == 1


def profile_of(simulator, arrays, config=F16, **options):
    """That of each kernel of one inference, whose result is checked."""

    def model(*inputs):
        attended = ops.scaled_dot_product_attention(*inputs, **options)
        return ops.transpose(attended, np.int64([0, 2, 1, 3]))

    expected = reference(*arrays, is_causal=options.get("causal", False)).swapaxes(1, 2)
    compiled = check(model, arrays, expected, config=config, tolerance=3e-3)
    with simulator.profiled() as profiles:
        compiled(arrays)
    return profiles


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize(("heads", "features"), [(12, 64), (12, 32), (8, 80), (8, 256)])
def test_one_sequence_fills_the_gpu_and_wastes_no_access(simulator, heads, features, dtype):
    need_tensor_cores()
    arrays = [random(1, heads, 128, features, seed=seed, dtype=dtype) for seed in range(3)]
    (profile,) = profile_of(simulator, arrays, {})
    assert profile.blocks == heads * 8
    # The loop over the keys has none, so they do not grow with those.
    (shorter,) = profile_of(simulator, [arrays[0], *(array[:, :, :64] for array in arrays[1:])], {})
    assert profile.bank_conflicts == shorter.bank_conflicts
    assert profile.sectors * 32 <= 1.25 * profile.requested_bytes


@pytest.mark.parametrize("causal", [False, True])
def test_many_sequences_take_64_queries_a_block(simulator, causal):
    need_tensor_cores()
    arrays = [random(8, 8, 100, 16, seed=seed, dtype=np.float16) for seed in range(3)]
    (profile,) = profile_of(simulator, arrays, causal=causal)
    assert profile.blocks == 8 * 8 * 2


@pytest.mark.parametrize(("keys", "blocks"), [(512, [2]), (2048, [32, 2])])
def test_decode_splits_many_keys_over_blocks(simulator, keys, blocks):
    arrays = [np.float16(array[:1]) for array in operands(1, keys)]
    assert [profile.blocks for profile in profile_of(simulator, arrays)] == blocks


@pytest.mark.parametrize(
    ("kernels", "taken"),
    [(LIBRARY, "cudnn"), (OWN, "attention_tensor_cores")],
    ids=["library", "own"],
)
def test_cudnn_is_a_candidate_for_a_long_static_sequence(kernels, taken):
    need_tensor_cores()
    arrays = [array[:1] for array in operands(1024, 1030, 16, 16)]
    attention, expected = ops.scaled_dot_product_attention, reference(*arrays)
    assert (
        implementation(check(attention, arrays, expected, config=F16 | kernels, tolerance=3e-3))
        == taken
    )
    dynamic = compile_on_gpu(build(attention, *arrays, dynamic=[2]), F16 | kernels)
    assert implementation(dynamic) != "cudnn"


def test_cudnns_attention_hides_no_overflow_of_a_key():
    need_tensor_cores()
    matrix = np.zeros((16, 16), np.float32)
    matrix[0, 0] = -100

    def model(x):
        keys = ops.matmul(ops.abs(x), matrix, False, False)
        return ops.scaled_dot_product_attention(ops.abs(x) * real(1e-8), keys, ops.tanh(x))

    x = random(1, 1, 1024, 16) * 1000
    expected = reference(np.abs(x) * 1e-8, np.abs(x) @ matrix, np.tanh(x))
    compiled = compile_on_gpu(build(model, x), F16 | LIBRARY)
    assert implementation(compiled) == "cudnn"
    np.testing.assert_allclose(compiled(x)[0], expected, atol=2e-3)
