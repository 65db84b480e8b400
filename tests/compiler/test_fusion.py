"""Step counts, so that a lost fusion fails without any timing."""

import math

import numpy as np
import openvino.opset16 as ops
import pytest

from support import (
    F16,
    LIBRARY,
    STRICT,
    build,
    check,
    compile_on_gpu,
    random,
    real,
    step_counts,
    steps,
)

both = pytest.mark.parametrize("dynamic", [False, [0]], ids=["static", "dynamic"])


def counts(function, *arrays, config=STRICT, dynamic=False):
    return step_counts(compile_on_gpu(build(function, *arrays, dynamic=dynamic), config))


def linear(x, inputs, outputs, seed=0):
    weights = random(outputs, inputs, seed=seed) / np.float32(inputs**0.5)
    return ops.matmul(x, weights, False, True) + random(outputs, seed=seed)


def convolution(x, seed):
    y = ops.convolution(x, random(8, 8, 3, 3, seed=seed), [1, 1], [1, 1], [1, 1], [1, 1])
    return ops.batch_norm_inference(y, *(abs(random(8, seed=seed + k)) for k in range(4)), 1e-5)


@both
def test_views_and_maps_are_one_kernel(dynamic):
    def model(x):
        turned = ops.transpose(ops.tanh(x), np.int64([0, 2, 1]))
        return ops.concat([turned, ops.exp(turned)], 1) * real(2)

    assert counts(model, random(2, 6, 8), dynamic=dynamic) == {"Eltwise": 1}


@both
def test_residual_and_layer_norm_are_one_kernel_that_also_gives_the_sum(dynamic):
    def model(x, y):
        total = x + y
        return [
            ops.mvn(total, np.int64([-1]), True, 1e-5, "inside_sqrt") * random(64) + random(64),
            total,
        ]

    assert counts(model, random(5, 64), random(5, 64), dynamic=dynamic) == {"Reduce": 1}


@both
@pytest.mark.parametrize("config", [STRICT, F16], ids=["f32", "f16"])
def test_nothing_lies_between_convolutions(config, dynamic):
    def model(x):
        first = ops.relu(convolution(x, 0))
        return ops.relu(convolution(ops.relu(convolution(first, 10)), 20) + first)

    compiled = compile_on_gpu(build(model, random(1, 8, 6, 6), dynamic=dynamic), config | LIBRARY)
    kinds = [step["layerType"] for step in steps(compiled)]
    assert kinds == ["Reorder", "Convolution", "Convolution", "Convolution", "Reorder"]


@both
def test_sibling_matmuls_are_one_call(dynamic):
    def model(x):
        return ops.swish(linear(x, 16, 32, seed=1)) * linear(x, 16, 32, seed=2)

    assert counts(model, random(4, 16), dynamic=dynamic, config=STRICT | LIBRARY) == {
        "MatMul": 1,
        "Eltwise": 1,
    }


def erf_gelu(x):
    return x * (ops.erf(x / real(2**0.5)) + real(1)) * real(0.5)


def tanh_gelu(x):
    cubic = x + real(0.044715) * ops.power(x, np.float32(3))
    return real(0.5) * x * (real(1) + ops.tanh(real((2 / np.pi) ** 0.5) * cubic))


def almost_gelu(x):
    return x * (ops.erf(x) + real(1)) * real(0.5)


@pytest.mark.parametrize(
    ("activation", "config", "kernels"),
    [(erf_gelu, F16, 0), (erf_gelu, {}, 1), (tanh_gelu, {}, 0), (almost_gelu, F16, 1)],
)
def test_gelu_joins_the_matmul_only_where_it_is_the_same_function(activation, config, kernels):
    def model(x):
        return linear(activation(linear(x, 16, 32)), 32, 8)

    assert counts(model, random(4, 16), config=config | LIBRARY).get("Eltwise", 0) == kernels


def test_the_gelu_epilogue_is_right():
    x, w = random(4, 16), random(16, 8)
    y = np.float64(x) @ w
    expected = y / 2 * (1 + np.vectorize(math.erf)(y / 2**0.5))
    check(
        lambda x: erf_gelu(ops.matmul(x, w, False, False)),
        [x],
        expected,
        config=F16,
        tolerance=3e-3,
    )


def test_identical_layers_compile_once(meter):
    def compiled_kernels(layers):
        def model(x):
            for seed in range(layers):
                x = ops.softmax(linear(x, 32, 32, seed), -1)
            return x

        before = meter.counters()
        counts(model, random(4, 32))
        return (meter.counters() - before).kernels_compiled

    assert compiled_kernels(12) == compiled_kernels(2)


def test_the_arena_does_not_grow_with_depth(meter):
    def held_bytes(layers):
        def model(x):
            for layer in range(layers):
                x = ops.softmax(x, layer % 2)
            return x

        before = meter.counters()
        compiled = compile_on_gpu(build(model, random(128, 256)))
        assert len(steps(compiled)) == layers
        return (meter.counters() - before).live_device_bytes

    assert held_bytes(20) == held_bytes(4) == 3 * 128 * 256 * 4
