"""A detector in the style of YOLOv8, from an image to its boxes and scores before suppression."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

BINS, CLASSES = 16, 80


def _unit(inputs: int, outputs: int, window: int = 3, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, window, stride, window // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.SiLU())


class _Stage(nn.Module):
    """Half of the channels go through a chain of blocks, and all stages of it are joined."""

    def __init__(self, inputs: int, outputs: int, blocks: int = 1, residual: bool = False) -> None:
        super().__init__()
        half = outputs // 2
        self.residual = residual
        self.first, self.last = _unit(inputs, outputs, 1), _unit((2 + blocks) * half, outputs, 1)
        self.blocks = nn.ModuleList(
            nn.Sequential(_unit(half, half), _unit(half, half)) for _ in range(blocks)
        )

    def forward(self, x: Tensor) -> Any:
        parts = list(self.first(x).chunk(2, 1))
        for block in self.blocks:
            parts.append(parts[-1] + block(parts[-1]) if self.residual else block(parts[-1]))
        return self.last(torch.cat(parts, 1))


class _Pyramid(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.last = _unit(width, width // 2, 1), _unit(2 * width, width, 1)

    def forward(self, x: Tensor) -> Any:
        parts = [self.first(x)]
        for _ in range(3):
            parts.append(functional.max_pool2d(parts[-1], 5, 1, 2))
        return self.last(torch.cat(parts, 1))


class _Head(nn.Module):
    def __init__(self, inputs: int, width: int, side: int, stride: int) -> None:
        super().__init__()
        self.boxes, self.scores = (
            nn.Sequential(_unit(inputs, inner), _unit(inner, inner), nn.Conv2d(inner, outputs, 1))
            for inner, outputs in [(2 * width, 4 * BINS), (4 * width, CLASSES)]
        )
        # As shares of the image's side, so that boxes and scores weigh alike in an error.
        self.cell = stride / side
        axis = torch.arange(side // stride) + 0.5
        self.centres = nn.Buffer(torch.stack(torch.meshgrid(axis, axis, indexing="xy")).flatten(1))
        self.bins = nn.Buffer(torch.arange(float(BINS))[:, None])

    def forward(self, x: Tensor) -> Tensor:
        shares = self.boxes(x).reshape(x.shape[0], 4, BINS, -1).softmax(2)
        before, after = (shares * self.bins).sum(2).chunk(2, 1)
        corners = torch.cat([self.centres - before, self.centres + after], 1) * self.cell
        return torch.cat([corners, self.scores(x).flatten(2).sigmoid()], 1)


class Detector(nn.Module):
    """A `width` of 32 gives the size of YOLOv8s."""

    def __init__(self, width: int, side: int) -> None:
        super().__init__()
        fine, middle, coarse = 4 * width, 8 * width, 16 * width

        def down(outputs: int, blocks: int) -> nn.Sequential:
            halve = _unit(outputs // 2, outputs, 3, 2)
            return nn.Sequential(halve, _Stage(outputs, outputs, blocks, residual=True))

        self.to_fine = nn.Sequential(_unit(3, width, 3, 2), down(2 * width, 1), down(fine, 2))
        self.to_middle = down(middle, 2)
        self.to_coarse = nn.Sequential(down(coarse, 1), _Pyramid(coarse))
        self.up = nn.ModuleList([_Stage(coarse + middle, middle), _Stage(middle + fine, fine)])
        self.halve = nn.ModuleList(_unit(n, n, 3, 2) for n in (fine, middle))
        self.down = nn.ModuleList([_Stage(fine + middle, middle), _Stage(middle + coarse, coarse)])
        self.heads = nn.ModuleList(_Head(fine << k, width, side, 8 << k) for k in range(3))

    def forward(self, image: Tensor) -> Tensor:
        fine = self.to_fine(image)
        middle = self.to_middle(fine)
        coarse = self.to_coarse(middle)
        middle = self.up[0](torch.cat([functional.interpolate(coarse, scale_factor=2), middle], 1))
        fine = self.up[1](torch.cat([functional.interpolate(middle, scale_factor=2), fine], 1))
        middle = self.down[0](torch.cat([self.halve[0](fine), middle], 1))
        coarse = self.down[1](torch.cat([self.halve[1](middle), coarse], 1))
        levels = zip(self.heads, (fine, middle, coarse), strict=True)
        return torch.cat([head(level) for head, level in levels], 2)
