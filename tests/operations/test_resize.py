"""Interpolate and GridSample against ONNX's reference and PyTorch."""

import itertools

import numpy as np
import openvino.opset16 as ops
import pytest
import torch
from onnx.reference.ops import op_resize
from torch.nn import functional

from support import F16, assert_close, check, random, step_counts
from support.nodes import check_against_cpu, node

TRANSFORMS = ["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"]
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]


def resize(x, target, mode, axes=(2, 3), **attributes):
    """Reals are scales and integers are sizes."""
    target = (
        np.float32(target) if isinstance(target, list) and isinstance(target[0], float) else target
    )
    scales = str(getattr(target, "dtype", "")) == "float32"
    return ops.interpolate(
        x, target, mode, "scales" if scales else "sizes", axes=list(axes), **attributes
    )


def by_onnx(x, coefficients, transform, **target):
    return op_resize._interpolate_nd(
        x.astype(np.float64),
        lambda ratio, _: coefficients(ratio),
        coordinate_transformation_mode=transform,
        **target,
    )


def by_torch(x, *arguments, **options):
    return functional.interpolate(torch.from_numpy(x).double(), *arguments, **options).numpy()


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("size", [[8, 3], [1, 12]])
def test_linear_and_cubic_with_every_transform(size, dynamic):
    x = random(1, 2, 5, 7)
    filters = {
        "linear": op_resize._linear_coeffs,
        "linear_onnx": op_resize._linear_coeffs,
        "cubic": lambda ratio: op_resize._cubic_coeffs(ratio, A=-0.6),
    }
    # For one result, ONNX's reference departs from its specification of PyTorch's transform.
    cases = [
        c
        for c in itertools.product(filters, TRANSFORMS)
        if size[0] > 1 or c != ("cubic", TRANSFORMS[1])
    ]
    check(
        lambda x: [
            resize(x, size, m, coordinate_transformation_mode=t, cube_coeff=-0.6) for m, t in cases
        ],
        [x],
        [by_onnx(x, filters[m], t, output_size=[1, 2, *size]) for m, t in cases],
        dynamic=dynamic,
    )


def nearest_positions(extent, size, transform, rounding):
    """The specification's formulas, as twice the exact position over a denominator."""
    k = np.arange(size)
    top, bottom = {
        "half_pixel": ((2 * k + 1) * extent - size, size),
        "asymmetric": (2 * k * extent, size),
        "tf_half_pixel_for_nn": ((2 * k + 1) * extent, size),
        "align_corners": (2 * k * (extent - 1), size - 1),
    }[transform]
    rounding = ("ceil" if size < extent else "floor") if rounding == "simple" else rounding
    shift = {
        "floor": 0,
        "ceil": 2 * bottom - 1,
        "round_prefer_ceil": bottom,
        "round_prefer_floor": bottom - 1,
    }
    return np.clip((top + shift[rounding]) // (2 * bottom), 0, extent - 1)


@pytest.mark.parametrize("size", [[12, 18], [9, 4]], ids=["whole", "fractional"])
@pytest.mark.parametrize(
    "transform", ["half_pixel", "asymmetric", "tf_half_pixel_for_nn", "align_corners"]
)
def test_nearest_with_every_rule(size, transform):
    x = random(1, 1, 6, 6, dtype=np.int64) + np.arange(36).reshape(6, 6) * 2**55
    rules = [*ROUNDINGS, "simple"]
    check(
        lambda x: [
            resize(x, size, "nearest", coordinate_transformation_mode=transform, nearest_mode=r)
            for r in rules
        ],
        [x],
        [x[(..., *np.ix_(*(nearest_positions(6, s, transform, r) for s in size)))] for r in rules],
    )


def test_an_upsampling_by_a_whole_factor_is_a_view():
    x = random(1, 3, 4, 5)
    compiled = check(
        lambda x: ops.relu(resize(x, [2.0, 3.0], "nearest")) + ops.constant(np.float32(1)),
        [x],
        np.maximum(x, 0).repeat(2, 2).repeat(3, 3) + 1,
        dynamic=True,
    )
    assert sum(step_counts(compiled).values()) == 1


def test_new_sizes_and_scales_compile_nothing(meter):
    def model(x, sizes, scales):
        return [
            ops.interpolate(x, t, "linear_onnx", m, axes=[2, 3])
            for t, m in [(sizes, "sizes"), (scales, "scales")]
        ]

    def case(shape, sizes, scales):
        x = random(*shape)
        expected = [
            by_torch(x, sizes, mode="bilinear"),
            by_torch(x, scale_factor=scales, mode="bilinear"),
        ]
        return [x, np.int64(sizes), np.float32(scales)], expected

    arrays, expected = case((1, 2, 5, 6), (7, 3), (1.5, 0.7))
    compiled = check(model, arrays, expected, dynamic=[2, 3])
    before = meter.calls()["nvrtcCompileProgram"]
    arrays, expected = case((1, 2, 9, 4), (1, 11), (1.0, 2.25))
    assert_close(compiled(arrays).to_tuple(), expected)
    assert meter.calls()["nvrtcCompileProgram"] == before
    with pytest.raises(RuntimeError, match="scale of axis 3 is out of range"):
        compiled([*arrays[:2], np.float32([1, np.nan])])


@pytest.mark.parametrize("dynamic", [False, True])
def test_antialiasing(dynamic):
    x = random(1, 2, 23, 6)
    modes = {"bilinear_pillow": "bilinear", "bicubic_pillow": "bicubic", "linear": "bilinear"}
    check(
        lambda x: [resize(x, [5, 9], mode, antialias=True) for mode in modes],
        [x],
        [by_torch(x, [5, 9], mode=mode, antialias=True) for mode in modes.values()],
        dynamic=dynamic,
    )


def test_antialiasing_in_the_modes_of_onnx():
    x = random(1, 2, 13, 6)
    filters = {
        "linear_onnx": op_resize._linear_coeffs_antialias,
        "cubic": op_resize._cubic_coeffs_antialias,
    }
    check(
        lambda x: [resize(x, [0.3, 1.5], mode, antialias=True) for mode in filters],
        [x],
        [
            op_resize._interpolate_nd(np.float64(x), f, scale_factors=[1, 1, 0.3, 1.5])
            for f in filters.values()
        ],
    )


def test_bytes_round_and_saturate():
    x = np.uint8(random(1, 1, 6, 7) > 0) * np.uint8(255)
    exact = by_torch(x, [11, 9], mode="bicubic")
    assert exact.min() < -1 and exact.max() > 256
    check(
        lambda x: resize(x, [11, 9], "cubic"), [x], np.uint8(np.clip(np.floor(exact + 0.5), 0, 255))
    )


def test_pads_and_three_axes():
    x = random(1, 2, 3, 4, 5)
    padded = np.pad(x, [(0, 0), (0, 0), (1, 0), (0, 2), (1, 1)])
    pads = {"pads_begin": [0, 0, 1, 0, 1], "pads_end": [0, 0, 0, 2, 1]}
    check(
        lambda x: resize(x, [9, 5, 6], "linear_onnx", axes=[4, 2, 3], **pads),
        [x],
        by_torch(padded, [5, 6, 9], mode="trilinear"),
    )


def test_the_older_versions():
    def model(x):
        first = [
            node(
                "Interpolate",
                1,
                x,
                [7, 3][: len(axes)],
                axes=axes,
                mode=mode,
                align_corners=corners,
                antialias=False,
                pads_begin=[0] * 4,
                pads_end=[0] * 4,
            )
            for mode, axes, corners in [
                ("nearest", [2, 3], False),
                ("linear", [2, 3], False),
                ("linear", [2], False),
                ("cubic", [2, 3], True),
            ]
        ]
        return first + [
            node(
                "Interpolate",
                4,
                x,
                [8, 3],
                np.float32([1.7, 0.6]),
                [2, 3],
                mode="linear_onnx",
                shape_calculation_mode=by,
                coordinate_transformation_mode="half_pixel",
                nearest_mode="floor",
                antialias=False,
                pads_begin=[0] * 4,
                pads_end=[0] * 4,
                cube_coeff=-0.75,
            )
            for by in ("sizes", "scales")
        ]

    check_against_cpu(model, [random(1, 2, 5, 6)])


@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic"])
@pytest.mark.parametrize("corners", [False, True])
def test_grid_sample(mode, corners):
    x, grid = random(2, 3, 5, 4), random(2, 3, 7, 2) * 1.5
    paddings = ["zeros", "border", "reflection"]
    check(
        lambda x, grid: [
            node("GridSample", 9, x, grid, mode=mode, padding_mode=p, align_corners=corners)
            for p in paddings
        ],
        [x, grid],
        [
            functional.grid_sample(
                torch.tensor(x).double(), torch.tensor(grid).double(), mode, p, corners
            ).numpy()
            for p in paddings
        ],
        dynamic=corners,
    )


def warp(x, grid):
    return node("GridSample", 9, x, grid, mode="bilinear", padding_mode="zeros", align_corners=True)


def test_wild_points_of_a_grid_give_zeros():
    grid = np.float32([np.nan, 0, 0, np.inf, -np.inf, 0, 3e38, -3e38]).reshape(1, 1, 4, 2)
    check(warp, [random(1, 2, 3, 3), grid], np.zeros((1, 2, 1, 4)))


def test_positions_keep_their_precision_in_f16():
    x, a = random(1, 32, 2, 3000), random(1, 16, 40, 2) / 3
    grid = torch.tensor(a).double() * 0.9 + torch.tensor(a[:, ::-1].copy()).double() * 0.1
    check(
        lambda x, a, b: warp(
            x, a * ops.constant(np.float32(0.9)) + b * ops.constant(np.float32(0.1))
        ),
        [x, a, a[:, ::-1].copy()],
        functional.grid_sample(torch.tensor(x).double(), grid, align_corners=True).numpy(),
        config=F16,
        tolerance=2e-3,
    )
