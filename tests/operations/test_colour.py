"""Colour conversions, and the fusion of a camera's preprocessing."""

import numpy as np
import openvino as ov
import openvino.opset16 as ops
import pytest
import torch
from openvino.preprocess import ColorFormat, PrePostProcessor, ResizeAlgorithm
from torch.nn import functional

from support import F16, STRICT, assert_close, build, check, compile_on_gpu, random, steps
from support.nodes import node


def pixels(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def to_rgb(y, uv):
    chroma = uv.repeat(2, 1).repeat(2, 2) - 128.0
    return np.clip(1.164 * (y - 16.0) + chroma @ [[0, -0.391, 2.018], [1.596, -0.813, 0]], 0, 255)


def one_plane(*planes):
    batch, _, width, _ = planes[0].shape
    return np.concatenate([p.reshape(batch, -1) for p in planes], 1).reshape(batch, -1, width, 1)


@pytest.mark.parametrize(("dtype", "dynamic"), [(np.uint8, False), (np.float32, True)])
@pytest.mark.parametrize("name", ["NV12", "I420"])
def test_to_rgb(name, dtype, dynamic):
    y, uv = pixels(2, 6, 10, 1).astype(dtype), pixels(2, 3, 5, 2, seed=1).astype(dtype)
    planes = [y, uv] if name == "NV12" else [y, uv[..., :1].copy(), uv[..., 1:].copy()]
    rgb = to_rgb(y, uv) if dtype is np.float32 else np.uint8(to_rgb(y, uv).round(6) + 0.5)
    check(
        lambda whole, *parts: [node(f"{name}toRGB", 8, whole), node(f"{name}toBGR", 8, *parts)],
        [one_plane(*planes), *planes],
        [rgb, rgb[..., ::-1]],
        dynamic=dynamic and [0, 1, 2],
    )


@pytest.mark.parametrize(("dtype", "dynamic"), [(np.uint8, False), (np.float32, True)])
def test_to_nv12(dtype, dynamic):
    rgb = pixels(2, 6, 10, 3).astype(dtype)
    yuv = rgb @ [[0.257, -0.148, 0.439], [0.504, -0.291, -0.368], [0.098, 0.439, -0.071]] + [
        16,
        128,
        128,
    ]
    planes = [yuv[..., :1], yuv[..., 1:].reshape(2, 3, 2, 5, 2, 2).mean((2, 4))]
    planes = planes if dtype is np.float32 else [np.uint8(p + 0.5) for p in planes]
    check(
        lambda rgb, bgr: [
            node("RGBtoNV12", 17, rgb, single_plane=True),
            node("BGRtoNV12", 17, bgr, single_plane=False),
        ],
        [rgb, rgb[..., ::-1].copy()],
        [one_plane(*planes), *planes],
        dynamic=dynamic and [0, 1, 2],
    )


def test_an_odd_width_is_refused():
    model = build(lambda x: node("NV12toRGB", 8, x), pixels(1, 3, 2, 1), dynamic=[1, 2])
    with pytest.raises(RuntimeError, match="even extents, not 2 by 5"):
        compile_on_gpu(model)(pixels(1, 3, 5, 1))


@pytest.mark.parametrize("config", [STRICT, F16], ids=["strict", "f16"])
@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize("source", [(180, 320), (40, 48)], ids=["shrinks", "grows"])
@pytest.mark.parametrize(
    "colour", [ColorFormat.NV12_SINGLE_PLANE, ColorFormat.BGR], ids=["nv12", "bgr"]
)
def test_preprocessing_is_one_kernel_before_the_convolution(colour, source, dynamic, config):
    filters, mean, scale = random(8, 3, 3, 3), [124.0, 116.0, 104.0], [58.0, 57.0, 57.5]
    model = build(
        lambda x: ops.convolution(x, filters, [2, 2], [1, 1], [1, 1], [1, 1]), random(1, 3, 96, 96)
    )
    processor = PrePostProcessor(model)
    tensor = (
        processor.input()
        .tensor()
        .set_element_type(ov.Type.u8)
        .set_layout(ov.Layout("NHWC"))
        .set_color_format(colour)
    )
    tensor.set_spatial_dynamic_shape() if dynamic else tensor.set_spatial_static_shape(*source)
    conversion = (
        processor.input()
        .preprocess()
        .convert_element_type(ov.Type.f32)
        .convert_color(ColorFormat.RGB)
    )
    conversion.resize(ResizeAlgorithm.RESIZE_LINEAR).mean(mean).scale(scale)
    processor.input().model().set_layout(ov.Layout("NCHW"))
    compiled = compile_on_gpu(processor.build(), config)

    y, uv, bgr = (
        pixels(1, *source, 1),
        pixels(1, source[0] // 2, source[1] // 2, 2),
        pixels(1, *source, 3),
    )
    given, rgb = (
        (bgr, bgr[..., ::-1] * 1.0)
        if colour == ColorFormat.BGR
        else (one_plane(y, uv), to_rgb(y, uv))
    )
    image = functional.interpolate(
        torch.tensor((rgb - mean) / scale).permute(0, 3, 1, 2), 96, mode="bilinear"
    )
    expected = functional.conv2d(image, torch.tensor(filters).double(), None, 2, 1)
    assert_close(compiled(given).to_tuple(), expected, 1e-4 if config is STRICT else 3e-3)
    kinds = [step["layerType"] for step in steps(compiled)]
    assert kinds.index("Convolution") == 1, kinds
