"""The networks that are timed: real architectures on seeded weights, so nothing is downloaded."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import BertConfig, BertModel, ResNetConfig, ResNetForImageClassification

Array = NDArray[Any]


@dataclass(frozen=True)
class Workload:
    network: torch.nn.Module
    """On the CPU, in f32. It takes tensors in order and returns one."""
    make_inputs: Callable[[int], list[Array]]
    """Gives the same inputs whenever it is asked for the same batch size."""


class _FirstOutput(torch.nn.Module):
    def __init__(self, model: torch.nn.Module, *input_names: str) -> None:
        super().__init__()
        self.model = model
        self.input_names = input_names

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.model(**dict(zip(self.input_names, inputs, strict=True)))[0]


def _resnet50(small: bool) -> Workload:
    shrunk = {"depths": [1, 1], "embedding_size": 8, "hidden_sizes": [32, 64]} if small else {}
    side = 32 if small else 224

    def make_inputs(batch: int) -> list[Array]:
        return [np.random.default_rng(0).standard_normal((batch, 3, side, side), np.float32)]

    torch.manual_seed(0)
    model = ResNetForImageClassification(ResNetConfig(num_labels=1000, **shrunk))
    # With fresh statistics, activations would grow with depth as no trained network's do. So the
    # batch norms see one batch, and the last of each block gets a small scale.
    for name, module in model.named_modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            if name.endswith("layer.2.normalization"):
                torch.nn.init.constant_(module.weight, 0.2)
    with torch.no_grad():
        model.train()(torch.randn(4, 3, side, side))
    return Workload(_FirstOutput(model, "pixel_values").eval(), make_inputs)


def _bert(small: bool, layers: int, heads: int, width: int) -> Workload:
    tokens = 128
    if small:
        layers, heads, width, tokens = 1, 2, 2 * width // heads, 16
    config = BertConfig(
        num_hidden_layers=layers,
        num_attention_heads=heads,
        hidden_size=width,
        intermediate_size=4 * width,
    )

    def make_inputs(batch: int) -> list[Array]:
        ids = np.random.default_rng(0).integers(config.vocab_size, size=(batch, tokens))
        # Given a mask of ones, PyTorch would skip it when eager, and warm up the wrong kernels.
        mask = np.ones_like(ids)
        mask[:, -1] = 0
        return [ids, mask]

    torch.manual_seed(0)
    model = BertModel(config, add_pooling_layer=False)
    return Workload(_FirstOutput(model, "input_ids", "attention_mask").eval(), make_inputs)


WORKLOADS: dict[str, Callable[[bool], Workload]] = {
    "resnet-50": _resnet50,
    "bert-base": partial(_bert, layers=12, heads=12, width=768),
    "minilm-l6": partial(_bert, layers=6, heads=12, width=384),
}
"""Each builds its network, or a much smaller one of the same kind when it is given True."""
