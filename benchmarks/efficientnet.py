"""EfficientNet-B0, with the layers and the padding that timm gives it."""

from typing import Any

from torch import Tensor, nn

# Each stage's expansion, window, first stride, width and number of blocks.
B0 = [
    (1, 3, 1, 16, 1),
    (6, 3, 2, 24, 2),
    (6, 5, 2, 40, 2),
    (6, 3, 2, 80, 3),
    (6, 5, 1, 112, 3),
    (6, 5, 2, 192, 4),
    (6, 3, 1, 320, 1),
]


def _normed(
    inputs: int, outputs: int, window: int = 1, stride: int = 1, groups: int = 1
) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, window, stride, window // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, expansion: int, window: int, stride: int) -> None:
        super().__init__()
        wide = inputs * expansion
        widen = [_normed(inputs, wide), nn.SiLU()] if expansion > 1 else []
        self.mix = nn.Sequential(*widen, _normed(wide, wide, window, stride, wide), nn.SiLU())
        self.gate = nn.Sequential(
            nn.Conv2d(wide, inputs // 4, 1),
            nn.SiLU(),
            nn.Conv2d(inputs // 4, wide, 1),
            nn.Sigmoid(),
        )
        self.narrow = _normed(wide, outputs)
        self.residual = inputs == outputs and stride == 1

    def forward(self, x: Tensor) -> Any:
        mixed = self.mix(x)
        y = self.narrow(mixed * self.gate(mixed.mean((2, 3), keepdim=True)))
        return y + x if self.residual else y


def efficientnet_b0(stages: int = len(B0)) -> nn.Module:
    layers, inputs = [_normed(3, 32, 3, 2), nn.SiLU()], 32
    for expansion, window, stride, width, blocks in B0[:stages]:
        for position in range(blocks):
            layers.append(_Block(inputs, width, expansion, window, 1 if position else stride))
            inputs = width
    head = [_normed(inputs, 1280), nn.SiLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    return nn.Sequential(*layers, *head, nn.Linear(1280, 1000))
