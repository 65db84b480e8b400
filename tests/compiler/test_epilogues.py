"""What follows a matmul is fused wherever the candidate that runs can take it."""

import numpy as np
import openvino.opset16 as ops
import pytest
import torch
import torch.nn.functional as F

from support import (
    LIBRARY,
    assert_close,
    build,
    check,
    compile_on_gpu,
    implementations,
    random,
    real,
)
from support.packed import compressed

# No pass, candidate or kernel knows any of these but the first two.
ACTIVATIONS = {
    "relu": (ops.relu, F.relu),
    "gelu": (lambda h: ops.gelu(h, "tanh"), lambda h: F.gelu(h, approximate="tanh")),
    "silu": (ops.swish, F.silu),
    "spelled-silu": (lambda h: h * ops.sigmoid(h), F.silu),
    "relu6": (lambda h: ops.clamp(h, 0, 6), F.relu6),
    "mish": (ops.mish, F.mish),
    "hswish": (ops.hswish, F.hardswish),
    "leaky": (lambda h: ops.maximum(h, h * real(0.01)), F.leaky_relu),
    "squared-relu": (lambda h: ops.power(ops.relu(h), real(2)), lambda h: F.relu(h) ** 2),
}
each_activation = pytest.mark.parametrize("name", ACTIVATIONS)


def gated_layer(name, node, weights):
    """activation(x Wᵀ + bias) * x + x, as a model's function and in float64."""
    bias, (ours, reference) = random(len(weights)), ACTIVATIONS[name]

    def model(x):
        return ours(ops.matmul(x, node, False, True) + bias) * x + x

    def expected(x):
        return reference(torch.from_numpy(np.float64(x) @ weights.T + bias)).numpy() * x + x

    return model, expected


@each_activation
def test_our_own_kernel_takes_any_epilogue(name):
    model, expected = gated_layer(name, *compressed("u4", 128, 128, 32, "each"))
    x = random(3, 128)
    compiled = check(model, [x], expected(x), tolerance=1e-4)
    assert implementations(compiled) == ["packed_matmul"]


@each_activation
def test_a_library_takes_its_part_and_one_kernel_does_the_rest(name):
    weights = random(128, 128) / 8
    model, expected = gated_layer(name, weights, weights)
    x = random(20, 128)
    compiled = check(model, [x], expected(x), tolerance=1e-4)
    assert implementations(compiled) == ["cublaslt", "generated"]


@pytest.mark.parametrize("name", ["relu", "mish"])
def test_each_shape_takes_the_first_candidate_that_suits_it(name, meter):
    model, expected = gated_layer(name, *compressed("i4", 128, 128, 32))
    config = {"EXECUTION_MODE_HINT": "ACCURACY", "NVIDIA_USE_CUDA_GRAPH": False}
    compiled = compile_on_gpu(build(model, random(1, 128), dynamic=[0]), config)
    for rows, taken, launches in [
        (8, ["packed_matmul"], (1, 0)),
        (9, ["unpack+cublaslt", "generated"], (2, 1)),
        (1, ["packed_matmul"], (1, 0)),
    ]:
        x = random(rows, 128)
        before = meter.counters()
        assert_close(compiled(x).to_tuple(), expected(x), 1e-4)
        used = meter.counters() - before
        assert implementations(compiled) == taken
        assert (used.kernel_launches, used.library_calls) == launches
        assert used.programs_compiled == 0


def test_the_generated_fallback_unpacks_the_weights_too(simulator):
    model, expected = gated_layer("silu", *compressed("i4", 128, 128, 32))
    x = random(9, 128)
    with simulator.no_algorithms():
        compiled = check(model, [x], expected(x), dynamic=[0], tolerance=1e-4)
    assert implementations(compiled) == ["generated"] * 2


def test_what_else_is_read_is_stored_too():
    node, weights = compressed("u4", 128, 128, 32)
    x = random(2, 128)
    h = np.tanh(x @ weights.T)

    def model(x):
        h = ops.tanh(ops.matmul(x, node, False, True))
        return [h, ops.exp(h)]

    compiled = check(model, [x], [h, np.exp(h)], tolerance=1e-4)
    assert implementations(compiled) == ["packed_matmul"]


def test_workspaces_share_the_arena():
    def memory(layers):
        def model(x):
            for seed in range(layers):
                x = ops.matmul(x, compressed("i8", 256, 256, seed=seed)[0], False, True)
            return x

        compiled = compile_on_gpu(build(model, random(16, 256)))
        assert implementations(compiled) == ["unpack+cublaslt"] * layers
        return compiled.get_property("NVIDIA_DEVICE_MEMORY_IN_USE")

    # Each further layer costs its codes and scales, and no room to unpack them.
    assert memory(8) - memory(4) < 4 * 256 * 256 * 1.05


def test_plans_are_timed_within_their_scratch_where_a_step_unpacks():
    model, expected = gated_layer("silu", *compressed("i4", 128, 128, 32))
    x = random(9, 128)
    compiled = check(model, [x], expected(x), config=LIBRARY, tolerance=1e-2)
    assert implementations(compiled) == ["unpack+cublaslt", "generated"]
