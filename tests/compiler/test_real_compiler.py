"""What goes wrong only in NVRTC's own output: wrapped indices and integers, and fused roundings."""

import numpy as np
import openvino.opset16 as ops
import pytest

from support import assert_close, build, check, compile_on_gpu, random, real, steps

both = pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])


def backward(x, axes, step):
    count = len(axes)
    return ops.slice(x, [-1] * count, [-(2**62)] * count, [-step] * count, axes)


@both
@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.uint8, np.int64])
@pytest.mark.parametrize("shape", [(4, 8), (2, 4, 16), (3, 5, 24), (7, 3)])
def test_indices_with_negative_terms(shape, dtype, dynamic):
    x, last = random(*shape, dtype=dtype), len(shape) - 1
    pads = [0] * last + [2]
    cases = [
        (lambda x: backward(x, [last], 1), x[..., ::-1]),
        (lambda x: backward(x, [last], 2), x[..., ::-2]),
        (lambda x: backward(x, [0], 1), x[::-1]),
        (lambda x: backward(x, list(range(last + 1)), 1), np.flip(x)),
        (lambda x: ops.roll(x, [3], [last]), np.roll(x, 3, last)),
        (
            lambda x: ops.concat([x, backward(x, [last], 1)], last),
            np.concatenate([x, x[..., ::-1]], -1),
        ),
        *(
            (
                lambda x, mode=mode: ops.pad(x, pads, pads, mode),
                np.pad(x, [(p, p) for p in pads], mode),
            )
            for mode in ("constant", "reflect", "symmetric")
        ),
    ]
    expected = [want for _, want in cases]
    check(lambda x: [case(x) for case, _ in cases], [x], expected, dynamic=dynamic, tolerance=0)


def scattered(x, reduction):
    """Each element is combined with itself."""
    places = ops.constant(np.arange(x.get_output_shape(0)[0]))
    return ops.scatter_elements_update(x, places, x, 0, reduction)


WRAPPING = {
    "add": (lambda x, y: x + y, np.add),
    "subtract": (lambda x, y: ops.subtract(x, y), np.subtract),
    "square": (lambda x, _: x * x, lambda x, _: x * x),
    "add a constant": (
        lambda x, _: ops.add(x, ops.convert_like(np.int8(9), x)),
        lambda x, _: x + 9,
    ),
    "negative": (lambda x, _: ops.negative(x), lambda x, _: -x),
    "absolute": (lambda x, _: ops.abs(x), lambda x, _: abs(x)),
    "squared difference": (ops.squared_difference, lambda x, y: (x - y) * (x - y)),
    "sum": (
        lambda x, y: ops.reduce_sum(ops.concat([ops.unsqueeze(v, 0) for v in (x, y)], 0), [0]),
        np.add,
    ),
    "product": (
        lambda x, _: ops.reduce_prod(ops.broadcast(x, [2, 8]), [0]),
        lambda x, _: x * x,
    ),
    "cumulative sum": (lambda x, _: ops.cum_sum(x, 0), lambda x, _: x.cumsum(dtype=x.dtype)),
    "scattered product": (lambda x, _: scattered(x, "prod"), lambda x, _: x * x),
}


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.uint16, np.int32, np.int64])
def test_integers_wrap_for_whatever_reads_them(dtype):
    """A compiler that assumes no overflow takes a square to be positive, and x + 9 to exceed x."""
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    root = int(high**0.5) + 2
    x = np.array([3, root, root + 999 % root, high, high - 4, low, low + 1, 7], dtype)
    y = np.array([high, low, high, 1, high, high, low, 2], dtype)
    modulus = np.array(100, dtype)

    def model(x, y):
        results = [function(x, y) for function, _ in WRAPPING.values()]
        return [v for r in results for v in (ops.floor_mod(r, modulus), ops.greater(r, x))]

    results = [reference(x, y) for _, reference in WRAPPING.values()]
    check(model, [x, y], [v for r in results for v in (r % modulus, r > x)])


@both
@pytest.mark.parametrize("length", [32, 5000])
def test_softmax_of_a_scaled_row_that_is_all_masked(length, dynamic):
    x, mask = random(1, length), np.full((1, length), np.finfo(np.float32).min)

    def model(x, mask):
        scores = (x + mask) * real(0.3)
        return ops.softmax(scores, 1), ops.log_softmax(scores, 1)

    uniform = np.full((1, length), 1 / length)
    check(model, [x, mask], [uniform, np.log(uniform)], dynamic=dynamic)


@both
def test_a_product_is_rounded_before_it_is_added(dynamic):
    a, b, c = (random(3, 1000, seed=seed) for seed in range(3))
    check(lambda a, b, c: a * b + c, [a, b, c], a * b + c, dynamic=dynamic, tolerance=0)


@pytest.mark.parametrize(("inputs", "dynamic"), [(4200, False), (600, True)])
def test_a_concatenation_of_more_inputs_than_a_kernel_has_parameters(inputs, dynamic):
    parts = [random(2, 1 + k % 3, 2, seed=k) for k in range(inputs)]
    compiled = compile_on_gpu(build(lambda *x: ops.concat(x, 1), *parts, dynamic=dynamic))
    assert_close(compiled(parts).to_tuple(), np.concatenate(parts, 1), 0)
    assert len(steps(compiled)) < inputs / 25
