"""A U-Net and a mobile classifier on seeded weights, against PyTorch."""

import functools

import openvino as ov
import pytest
import torch
from torch import nn
from torch.nn import functional

from support import F16, STRICT, compile_on_gpu, random, relative_error


def unit(inputs, outputs, kernel=3, stride=1, groups=1, activation=nn.ReLU):
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), activation())


class UNet(nn.Module):
    """Each level grows in another of the usual ways."""

    def __init__(self):
        super().__init__()
        self.down = nn.ModuleList(unit(inputs, 8) for inputs in (3, 8, 8, 8))
        self.grow = nn.ModuleList(
            [nn.ConvTranspose2d(8, 8, 2, 2), nn.Upsample(scale_factor=2), nn.Identity()]
        )
        self.up = nn.ModuleList(unit(16, 8) for _ in self.grow)
        self.head = nn.Conv2d(8, 2, 1)

    def forward(self, x):
        skips = [self.down[0](x)]
        for level in self.down[1:]:
            skips.append(level(functional.max_pool2d(skips[-1], 2)))
        x = skips.pop()
        for grow, level in zip(self.grow, self.up, strict=True):
            skip, x = skips.pop(), grow(x)
            if isinstance(grow, nn.Identity):
                x = functional.interpolate(x, skip.shape[2:], mode="bilinear", align_corners=True)
            x = level(torch.cat([skip, x], 1))
        return self.head(x)


class InvertedResidual(nn.Module):
    """The block of MobileNetV3 and EfficientNet, with squeeze and excitation."""

    def __init__(self, inputs, outputs, kernel, stride, activation, gate):
        super().__init__()
        wide = inputs * 3
        self.expand = nn.Sequential(
            unit(inputs, wide, 1, activation=activation),
            unit(wide, wide, kernel, stride, wide, activation),
        )
        self.excite = nn.Sequential(
            nn.AdaptiveAvgPool2d(1),
            nn.Conv2d(wide, 6, 1),
            activation(),
            nn.Conv2d(6, wide, 1),
            gate(),
        )
        self.project = unit(wide, outputs, 1, activation=nn.Identity)
        self.residual = stride == 1

    def forward(self, x):
        wide = self.expand(x)
        y = self.project(wide * self.excite(wide))
        return x + y if self.residual else y


def mobile_net():
    return nn.Sequential(
        unit(3, 8, stride=2, activation=nn.Hardswish),
        InvertedResidual(8, 8, 3, 1, nn.ReLU6, nn.Hardsigmoid),
        InvertedResidual(8, 16, 5, 2, nn.Hardswish, nn.Hardsigmoid),
        InvertedResidual(16, 16, 3, 1, nn.SiLU, nn.Sigmoid),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(16, 10),
    )


@functools.cache
def converted(make):
    torch.manual_seed(0)
    module = make().requires_grad_(False)
    # Statistics from data keep the signal alive through every layer.
    for _ in range(30):
        module(torch.randn(2, 3, 16, 16))
    model = ov.convert_model(module.eval(), example_input=torch.zeros(1, 3, 16, 24))
    return model, module.double()


@pytest.mark.parametrize("make", [UNet, mobile_net])
@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize(
    ("config", "tolerance"), [(STRICT, 1e-5), (F16, 1e-2)], ids=["strict", "f16"]
)
def test_against_pytorch(make, dynamic, config, tolerance):
    model, module = converted(make)
    shapes = [(1, 3, 16, 24), (2, 3, 33, 17)][: 1 + dynamic]
    model = model.clone()
    model.reshape([-1, 3, -1, -1] if dynamic else list(shapes[0]))
    compiled = compile_on_gpu(model, config)
    for shape in shapes:
        x = random(*shape)
        assert relative_error(compiled(x)[0], module(torch.tensor(x).double()).numpy()) < tolerance
