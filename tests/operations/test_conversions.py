"""Packed and 8-bit float types, and the operations that imitate them."""

import ml_dtypes
import numpy as np
import openvino as ov
import openvino.opset16 as ops
import pytest

from support import assert_close, check, compile_on_gpu, random
from support.packed import INTEGERS, NUMBERS, numbers, packed_constant, packed_tensor, unpack

PACKED_INTEGERS = ["u1", "u2", "u4", "i4"]


def every_code(name, *shape):
    return np.resize(np.arange(2 ** getattr(ov.Type, name).bitwidth), shape)


def run(results, parameters, *tensors):
    request = compile_on_gpu(ov.Model(results, parameters)).create_infer_request()
    request.infer(list(tensors))
    return request.output_tensors


@pytest.mark.parametrize("name", [*PACKED_INTEGERS, *NUMBERS])
def test_inputs_and_constants_are_decoded(name):
    codes = every_code(name, 37, 7)
    x = ops.parameter([-1, -1], getattr(ov.Type, name))
    results = [ops.convert(source, "f32") for source in (x, packed_constant(name, codes))]
    tensors = run(results, [x], packed_tensor(name, codes))
    for tensor in tensors:
        np.testing.assert_allclose(tensor.data, numbers(name, codes), rtol=1e-5)


@pytest.mark.parametrize("name", ["u1", "i4", "nf4", "f8e4m3"])
def test_rearranged_elements_are_packed_again(name):
    codes = every_code(name, 37, 7)
    x = ops.parameter([37, 7], getattr(ov.Type, name))
    (tensor,) = run([ops.transpose(x, [1, 0])], [x], packed_tensor(name, codes))
    np.testing.assert_array_equal(numbers(name, unpack(tensor)), numbers(name, codes.T))


@pytest.mark.parametrize("name", PACKED_INTEGERS)
def test_packed_integers_wrap(name):
    x = np.array([0, 0.9, 1.5, -1, -2.7, 7, 8, 17, -9], np.float32)
    parameter = ops.parameter([-1], np.float32)
    narrow = ops.convert(parameter, getattr(ov.Type, name))
    packed, wide = run([narrow, ops.convert(narrow, "i32")], [parameter], x)
    codes = x.astype(int) % len(INTEGERS[name])
    np.testing.assert_array_equal(unpack(packed), codes)
    np.testing.assert_array_equal(wide.data, INTEGERS[name][codes])


def around_every_tie(name):
    grid = np.unique(NUMBERS[name][np.isfinite(NUMBERS[name])]).astype(np.float64)
    ties = (grid[1:] + grid[:-1]) / 2
    near = [ties * factor for factor in (1, 1 + 1e-6, 0.99, 1.01)]
    edges = [-0.0, 1e-40, 464, 464.1, 465, 61439, 61440, 3e38, -3e38, np.inf, -np.inf, np.nan]
    return np.concatenate([grid, *near, edges]).astype(np.float32)


@pytest.mark.parametrize("name", ["f4e2m1", "f8e4m3", "f8e5m2", "f8e8m0"])
def test_small_floats_round_as_in_openvinos_reference(name):
    x, element = around_every_tie(name), getattr(ov.Type, name)
    parameter = ops.parameter(x.shape, np.float32)
    narrow = ops.convert(parameter, element)
    expected = ov.Tensor(element, x.shape)
    assert narrow.evaluate([expected], [ov.Tensor(x)])
    packed, wide = run([narrow, ops.convert_like(narrow, parameter)], [parameter], x)
    for got in (numbers(name, unpack(packed)), wide.data):
        np.testing.assert_array_equal(got, numbers(name, unpack(expected)))


def test_nf4_takes_the_nearest_quantile():
    x = random(301)
    nearest = np.abs(x[:, None] - NUMBERS["nf4"]).argmin(axis=1)
    check(lambda x: ops.convert(ops.convert(x, ov.Type.nf4), "f32"), [x], NUMBERS["nf4"][nearest])


def test_packed_tensors_pass_through_a_branch():
    codes = every_code("i4", 5, 3)
    x, condition = ops.parameter([5, 3], ov.Type.i4), ops.parameter([], bool)
    inner = [ops.parameter([5, 3], ov.Type.i4) for _ in range(2)]
    bodies = [ov.Model([ops.convert(p, ov.Type.f8e4m3)], [p]) for p in inner]
    node = ops.if_op(condition)
    node.set_then_body(bodies[0])
    node.set_else_body(bodies[1])
    node.set_input(x.output(0), *inner)
    result = node.set_output(*(body.get_results()[0] for body in bodies))
    (got,) = run([result], [x, condition], packed_tensor("i4", codes), np.array(True))
    np.testing.assert_array_equal(numbers("f8e4m3", unpack(got)), numbers("i4", codes))


def test_three_bit_integers_are_refused_by_name():
    x = ops.parameter([8], ov.Type.u3)
    with pytest.raises(RuntimeError, match="it has the type u3"):
        compile_on_gpu(ov.Model([ops.convert(x, "f32")], [x]))


@pytest.mark.parametrize(("levels", "dynamic"), [(256, False), (2, True)])
def test_fake_quantize(levels, dynamic):
    x = random(2, 4, 9)
    x[0, 0, :3] = np.nan, np.inf, -np.inf
    # The third channel is a threshold, and the fourth has its limits the other way round.
    low = np.array([[-1], [0], [0.25], [1]], np.float32)
    high = np.array([[1], [2], [0.25], [-1]], np.float32)
    with np.errstate(all="ignore"):
        steps = np.rint((x.astype(np.float64) - low) / (high - low) * (levels - 1))
    expected = np.select(
        [x <= np.minimum(low, high), x > np.maximum(low, high)],
        [-3, 5],
        steps / (levels - 1) * 8 - 3,
    )
    limits = [ops.constant(np.float32(limit)) for limit in (low, high, -3, 5)]
    check(lambda x: ops.fake_quantize(x, *limits, levels), [x], expected, dynamic=dynamic)


def test_fake_quantize_rounds_ties_to_even():
    x = np.array([0.5, 1.5, 2.5, 3.5], np.float32)
    limits = [ops.constant(np.float32(limit)) for limit in (0, 4, 0, 4)]
    check(lambda x: ops.fake_quantize(x, *limits, 5), [x], np.array([0, 2, 2, 4]))


def test_fake_quantize_to_a_range_of_integers_gives_whole_numbers():
    expected = np.arange(-32768, 32768, 7).astype(np.int16)
    limits = [ops.constant(np.float32(limit)) for limit in (-65536, 65534, -32768, 32767)]
    x = expected.astype(np.float32) * 2
    check(lambda x: ops.convert(ops.fake_quantize(x, *limits, 65536), "i16"), [x], expected)


@pytest.mark.parametrize(
    ("name", "dtype", "shifted"),
    [("f8e4m3", ml_dtypes.float8_e4m3fn, True), ("f8e5m2", ml_dtypes.float8_e5m2, False)],
)
def test_fake_convert_saturates(name, dtype, shifted):
    x = random(3, 40)
    x[0, :4] = np.nan, np.inf, -1e9, 1e9
    scale = np.array([[1], [256], [1 / 64]], np.float32)
    shift = np.array([[0.5], [0], [0]], np.float32) * shifted
    limit = float(ml_dtypes.finfo(dtype).max)
    rounded = np.clip(x * scale - shift, -limit, limit).astype(np.float16).astype(dtype)
    parameter = ops.parameter([-1, -1], np.float32)
    result = ops.fake_convert(parameter, scale, ops.constant(shift) if shifted else None, name)
    (got,) = run([result], [parameter], x)
    assert_close([got.data], (rounded.astype(np.float64) + shift) / scale)
