"""Random operations: exact numbers where a specification fixes them, and else statistics."""

import numpy as np
import openvino as ov
import openvino.opset16 as ops
import pytest
import torch

from support import build, check, compile_on_gpu
from support.nodes import node, on_cpu


def uniform(low, high, seeds=(150, 10), alignment="tensorflow"):
    options = {"global_seed": seeds[0], "op_seed": seeds[1], "alignment": alignment}
    return lambda shape: node(
        "RandomUniform",
        8,
        shape,
        low,
        high,
        output_type=ov.Type(low.dtype).get_type_name(),
        **options,
    )


@pytest.mark.parametrize(
    ("bounds", "seeds", "expected"),
    [
        (
            np.float32([0, 1]),
            (150, 10),
            [0.7011236, 0.30539632, 0.93931055, 0.9456035, 0.11694777, 0.50770056],
        ),
        (np.float64([2, 10]), (80, 100), [5.65927959, 4.23122376, 2.67008206, 2.36423758]),
        (np.int32([50, 100]), (80, 100), [65, 70, 56, 59, 82, 92]),
    ],
)
def test_the_examples_of_the_specification(bounds, seeds, expected):
    check(
        uniform(*bounds, seeds),
        [np.int64([2, len(expected) // 2])],
        np.reshape(expected, (2, -1)),
        tolerance=1e-7,
    )


@pytest.mark.parametrize("bounds", [np.float32([-2, 3]), np.int32([-5, 1000])], ids=["f32", "i32"])
def test_a_long_draw_agrees_with_the_cpu(bounds):
    shape = [np.int64([3, 701])]
    check(uniform(*bounds), shape, on_cpu(uniform(*bounds), shape), tolerance=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.int64])
def test_the_alignment_with_pytorch(dtype):
    torch.manual_seed(150)
    expected = torch.from_numpy(np.zeros(1500, dtype))
    expected.uniform_(2, 77) if expected.is_floating_point() else expected.random_(2, 77)
    check(
        uniform(dtype(2), dtype(77), alignment="pytorch"),
        [np.int64([1500])],
        expected,
        tolerance=1e-6,
    )


def draws(function, *arrays):
    compiled = compile_on_gpu(build(function, *arrays))
    return [compiled(list(arrays))[0].tobytes() for _ in range(4)]


def test_each_inference_draws_anew_and_only_seeds_repeat_the_series():
    seeded, unseeded = (uniform(np.float32(0), np.float32(1), seeds) for seeds in [(1, 2), (0, 0)])
    shape = np.int64([8])
    assert draws(seeded, shape) == draws(seeded, shape)
    assert len({*draws(seeded, shape), *draws(unseeded, shape), *draws(unseeded, shape)}) == 12


def test_each_iteration_of_a_loop_draws_anew():
    def model(trips):
        go = ops.constant(True)
        draw = uniform(np.float32(0), np.float32(1))([1, 4])
        body = ov.Model([ops.constant(True), draw], [ops.parameter([], np.int64)])
        loop = ops.loop(trips, go)
        loop.set_function(body)
        loop.set_special_body_ports([0, 0])
        return loop.get_concatenated_slices(body.output(1), 0, 1, 1, -1, 0)

    drawn = b"".join(draws(model, np.array(3)))
    assert len(set(np.frombuffer(drawn, np.float32))) == 4 * 3 * 4


def multinomial(weights, samples, replaces, logarithms):
    options = {
        "with_replacement": replaces,
        "log_probs": logarithms,
        "global_seed": 1,
        "op_seed": 2,
    }
    with np.errstate(divide="ignore"):
        given = np.float32(np.log(weights) + 200 if logarithms else weights)
    model = build(
        lambda x: node("Multinomial", 13, x, [samples], convert_type="i32", **options),
        given,
        dynamic=True,
    )
    return compile_on_gpu(model)(given)[0]


def assert_frequencies(drawn, probabilities):
    """Within four standard deviations, so never where the probability is zero."""
    seen = np.bincount(drawn, minlength=len(probabilities)) / len(drawn)
    assert (
        np.abs(seen - probabilities)
        <= 4 * np.sqrt(probabilities * (1 - probabilities) / len(drawn))
    ).all()


@pytest.mark.parametrize("logarithms", [False, True])
def test_multinomial_with_replacement(logarithms):
    weights = np.array([[0, 1, 0, 6, 3, 0], [5, 0, 0, 1, 1, 1]])
    for drawn, row in zip(multinomial(weights, 4000, True, logarithms), weights, strict=True):
        assert_frequencies(drawn, row / row.sum())


@pytest.mark.parametrize("logarithms", [False, True])
def test_multinomial_without_replacement(logarithms):
    p = np.array([0.1, 0, 0.6, 0.3])
    first, second = multinomial(np.tile(p, (600, 1)), 2, False, logarithms).T
    assert (first != second).all()
    assert_frequencies(first, p)
    assert_frequencies(second, p * ((p / (1 - p)).sum() - p / (1 - p)))


def test_more_samples_than_classes_need_replacement():
    with pytest.raises(RuntimeError, match="3 samples cannot be drawn from 2 classes"):
        multinomial(np.ones((1, 2)), 3, False, False)
