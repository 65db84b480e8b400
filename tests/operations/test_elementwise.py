"""Each elementwise operation against NumPy in float64, at ordinary and at special values."""

import math

import numpy as np
import openvino.opset16 as ops
import openvino.opset17 as ops17
import pytest
import torch

from support import check, random

SPECIAL = [0.0, -0.0, 0.5, -0.5, 1.0, -1.0, 1.5, 2.5, -2.5, 20.0, -20.0, np.inf, -np.inf, np.nan]
erf = np.vectorize(math.erf)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def scalar(value):
    return ops.constant(np.float32(value))


UNARY = {
    "Abs": (ops.abs, np.abs),
    "Acos": (ops.acos, np.arccos),
    "Acosh": (ops.acosh, np.arccosh),
    "Asin": (ops.asin, np.arcsin),
    "Asinh": (ops.asinh, np.arcsinh),
    "Atan": (ops.atan, np.arctan),
    "Atanh": (ops.atanh, np.arctanh),
    "Ceiling": (ops.ceiling, np.ceil),
    "Clamp": (lambda x: ops.clamp(x, -0.7, 1.2), lambda x: np.clip(x, -0.7, 1.2)),
    "Cos": (ops.cos, np.cos),
    "Cosh": (ops.cosh, np.cosh),
    "Elu": (lambda x: ops.elu(x, 0.3), lambda x: np.where(x > 0, x, 0.3 * np.expm1(x))),
    "Erf": (ops.erf, erf),
    "ErfInv": (ops17.erfinv, lambda x: torch.erfinv(torch.tensor(x)).numpy()),
    "Exp": (ops.exp, np.exp),
    "Floor": (ops.floor, np.floor),
    "Gelu": (lambda x: ops.gelu(x, "erf"), lambda x: x / 2 * (1 + erf(x / 2**0.5))),
    "Gelu tanh": (
        lambda x: ops.gelu(x, "tanh"),
        lambda x: x / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))),
    ),
    "HSigmoid": (ops.hsigmoid, lambda x: np.clip(x + 3, 0, 6) / 6),
    "HSwish": (ops.hswish, lambda x: x * (np.clip(x + 3, 0, 6) / 6)),
    "HardSigmoid": (
        lambda x: ops.hard_sigmoid(x, scalar(0.2), scalar(0.5)),
        lambda x: np.clip(0.2 * x + 0.5, 0, 1),
    ),
    "Identity": (ops.identity, lambda x: x),
    "IsFinite": (ops.is_finite, np.isfinite),
    "IsInf": (lambda x: ops.is_inf(x, {"detect_negative": False}), np.isposinf),
    "IsNaN": (ops.is_nan, np.isnan),
    "Log": (ops.log, np.log),
    "Mish": (ops.mish, lambda x: x * np.tanh(np.logaddexp(0, x))),
    "Negative": (ops.negative, np.negative),
    "PRelu": (lambda x: ops.prelu(x, scalar(0.1)), lambda x: np.where(x < 0, 0.1 * x, x)),
    "Relu": (ops.relu, lambda x: np.maximum(x, 0)),
    "Round": (lambda x: ops.round(x, "half_to_even"), np.rint),
    "Round away": (
        lambda x: ops.round(x, "half_away_from_zero"),
        lambda x: np.sign(x) * np.floor(np.abs(x) + 0.5),
    ),
    "Selu": (
        lambda x: ops.selu(x, scalar(1.6), scalar(1.05)),
        lambda x: 1.05 * np.where(x > 0, x, 1.6 * np.expm1(x)),
    ),
    "Sigmoid": (ops.sigmoid, sigmoid),
    "Sign": (ops.sign, np.sign),
    "Sin": (ops.sin, np.sin),
    "Sinh": (ops.sinh, np.sinh),
    "SoftPlus": (ops.softplus, lambda x: np.logaddexp(0, x)),
    "SoftSign": (ops.softsign, lambda x: x / (1 + np.abs(x))),
    "Sqrt": (ops.sqrt, np.sqrt),
    "Swish": (lambda x: ops.swish(x, scalar(1.5)), lambda x: x * sigmoid(1.5 * x)),
    "Tan": (ops.tan, np.tan),
    "Tanh": (ops.tanh, np.tanh),
}

BINARY = {
    "Add": (ops.add, np.add),
    "Equal": (ops.equal, np.equal),
    "FloorMod": (ops.floor_mod, np.mod),
    "Greater": (ops.greater, np.greater),
    "GreaterEqual": (ops.greater_equal, np.greater_equal),
    "Less": (ops.less, np.less),
    "LessEqual": (ops.less_equal, np.less_equal),
    "Maximum": (ops.maximum, np.maximum),
    "Minimum": (ops.minimum, np.minimum),
    "Mod": (ops.mod, np.fmod),
    "Multiply": (ops.multiply, np.multiply),
    "NotEqual": (ops.not_equal, np.not_equal),
    "SquaredDifference": (ops.squared_difference, lambda a, b: (a - b) * (a - b)),
    "Subtract": (ops.subtract, np.subtract),
}
REAL = {"Divide": (ops.divide, np.divide), "Power": (ops.power, np.power)}
INTEGER = {
    "BitwiseAnd": (ops.bitwise_and, np.bitwise_and),
    "BitwiseNot": (lambda a, _: ops.bitwise_not(a), lambda a, _: ~a),
    "BitwiseOr": (ops.bitwise_or, np.bitwise_or),
    "BitwiseXor": (ops.bitwise_xor, np.bitwise_xor),
    "BitwiseLeftShift": (ops.bitwise_left_shift, np.left_shift),
    "BitwiseRightShift": (ops.bitwise_right_shift, np.right_shift),
}
LOGICAL = {
    "LogicalAnd": (ops.logical_and, np.logical_and),
    "LogicalNot": (lambda a, _: ops.logical_not(a), lambda a, _: ~a),
    "LogicalOr": (ops.logical_or, np.logical_or),
    "LogicalXor": (ops.logical_xor, np.logical_xor),
    "Select": (lambda a, b: ops.select(a, b, a), lambda a, b: np.where(a, b, a)),
}
INTEGER_TYPES = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]


def check_rows(rows, arrays, wide=None, **options):
    """One model with an output for each row, which compiles much faster than a model for each."""
    with np.errstate(all="ignore"):
        expected = [row[1](*(a.astype(wide or a.dtype) for a in arrays)) for row in rows.values()]
    check(lambda *x: [row[0](*x) for row in rows.values()], arrays, expected, **options)


@pytest.mark.parametrize("name", UNARY)
def test_unary(name):
    x = np.concatenate([random(50), np.float32(SPECIAL)])
    check_rows({name: UNARY[name]}, [x], np.float64)


@pytest.mark.parametrize("name", BINARY | REAL)
def test_binary_on_every_pair_of_special_values(name):
    x = np.float32(SPECIAL)
    check_rows({name: (BINARY | REAL)[name]}, [x[:, None], x[None, :]], np.float64)


@pytest.mark.parametrize("dtype", INTEGER_TYPES)
def test_integers_are_exact_up_to_their_limits(dtype):
    limits = np.iinfo(dtype)
    x = np.array([limits.min, limits.min + 1, 0, 1, 2, 7, limits.max - 1, limits.max], dtype)
    x = np.concatenate([x, random(9, dtype=dtype)])
    check_rows(BINARY | INTEGER, [x[:, None], x[None, :]])


def test_integer_division_truncates_unless_a_floor_follows():
    a, b = np.int64([7, -7, 7, -7, 5, -(2**63)]), np.int64([2, 2, -2, -2, 0, -1])
    check(ops.divide, [a, b], np.int64([3, -3, -3, 3, 0, -(2**63)]))
    check(lambda a, b: ops.floor(a / b), [a, b], np.int64([3, -4, -4, 3, 0, -(2**63)]))


def test_logical():
    check_rows(LOGICAL, [np.array([[False], [True]]), np.array([False, True])])


def test_f64_keeps_its_precision():
    rows = {name: UNARY[name] for name in ("Exp", "Erf", "Sin", "Tanh", "Sigmoid", "Gelu")}
    check_rows(rows, [random(33, dtype=np.float64)], tolerance=1e-14)


def test_a_conversion_to_an_integer_truncates_and_saturates():
    x = np.float32([-1.9, 1.9, 300, -300, np.inf, np.nan])
    check(lambda x: ops.convert(x, np.int8), [x], np.int8([-1, 1, 127, -128, 127, 0]))


def test_a_conversion_to_f16_rounds_inside_a_fused_kernel():
    x = random(64)
    expected = x.astype(np.float16).astype(np.float32) - x
    check(
        lambda x: ops.convert(ops.convert(x, np.float16), np.float32) - x,
        [x],
        expected,
        tolerance=0,
    )


@pytest.mark.parametrize("shapes", [((3, 4), (3, 4)), ((1, 4), (3, 1)), ((3, 4), (1, 1))])
def test_any_dynamic_extent_may_broadcast(shapes):
    a, b = (random(*shape, seed=seed) for seed, shape in enumerate(shapes))
    check(ops.add, [a, b], a + b, dynamic=True)


@pytest.mark.parametrize("dynamic", [False, [1], [2], True])
@pytest.mark.parametrize(("shape", "axis"), [((2, 3, 3), 1), ((2, 3, 5), 1), ((2, 5, 3), 2)])
def test_slopes_belong_to_the_channels_where_they_fit_those(shape, axis, dynamic):
    x, slopes = random(*shape), np.float32([2, 3, 4])
    expected = np.where(x < 0, x * (slopes[:, None] if axis == 1 else slopes), x)
    check(lambda x: ops.prelu(x, slopes), [x], expected, dynamic=dynamic)


def test_the_slope_of_a_scalar():
    check(lambda x: ops.prelu(x, np.float32([3])), [np.array(-2, np.float32)], np.float32(-6))
