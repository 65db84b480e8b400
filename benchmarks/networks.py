"""The networks that are timed: real architectures on seeded weights, so nothing is downloaded.

Each function takes changes to its configuration, which make a smaller network of the same kind.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import openvino as ov
import torch
import transformers

from detector import Detector
from efficientnet import efficientnet_b0
from timing import Feed


@dataclass(frozen=True)
class Network:
    module: torch.nn.Module
    """On the CPU, in f32. It takes tensors in order and returns one."""
    feed: Callable[..., Feed]
    """Gives seeded inputs for a batch size. A text model also takes a length."""

    def convert(self) -> ov.Model:
        # A batch of 1 would let the trace mistake the batch for an axis that broadcasts.
        example = tuple(map(torch.from_numpy, self.feed(2)))
        # Checking a trace runs it twice more, and every output is checked later anyway.
        traced = torch.jit.trace(self.module, example, check_trace=False)
        return ov.convert_model(traced, example_input=example)


def with_shapes_of(feed: Feed, model: ov.Model) -> ov.Model:
    static = model.clone()
    static.reshape({index: array.shape for index, array in enumerate(feed)})
    return static


class FirstOutput(torch.nn.Module):
    def __init__(self, model: torch.nn.Module, *input_names: str) -> None:
        super().__init__()
        self.model = model
        self.input_names = input_names

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.model(**dict(zip(self.input_names, inputs, strict=True)))[0]


def _on_images(module: torch.nn.Module, side: int) -> Network:
    def feed(batch: int) -> Feed:
        return [np.random.default_rng(0).standard_normal((batch, 3, side, side), np.float32)]

    # With fresh statistics, activations would grow with depth as no trained network's do.
    if norms := [part for part in module.modules() if isinstance(part, torch.nn.BatchNorm2d)]:
        for norm in norms:
            norm.momentum = 1.0
        with torch.no_grad():
            module.train()(torch.randn(4, 3, side, side))
    return Network(module.eval(), feed)


def classifier(family: str, side: int = 224, **changes: Any) -> Network:
    """The families `resnet` and `vit` are ResNet-50 and ViT-B/16."""
    torch.manual_seed(0)
    # With no architecture named, a family that has several gives its plainest.
    changes |= {"num_labels": 1000, "image_size": side, "architectures": []}
    config = transformers.AutoConfig.for_model(family, **changes)
    model = transformers.AutoModelForImageClassification.from_config(config)
    for name, part in model.named_modules():
        # Training leaves a small scale at the end of each residual block.
        if name.endswith("layer.2.normalization"):
            torch.nn.init.constant_(part.weight, 0.2)
    return _on_images(FirstOutput(_with_biases(model), "pixel_values"), side)


def efficientnet(side: int = 224, **changes: int) -> Network:
    torch.manual_seed(0)
    return _on_images(_away_from_the_kink(efficientnet_b0(**changes)), side)


def detector(width: int = 32, side: int = 640) -> Network:
    torch.manual_seed(0)
    return _on_images(_away_from_the_kink(Detector(width, side)), side)


def _away_from_the_kink(model: torch.nn.Module) -> torch.nn.Module:
    """Near SiLU's kink, a seeded network this deep would magnify rounding errors."""
    for part in model.modules():
        if isinstance(part, torch.nn.BatchNorm2d):
            torch.nn.init.constant_(part.weight, 0.5)
            torch.nn.init.constant_(part.bias, 1.0)
    return model


def encoder(family: str = "bert", tokens: int = 128, **changes: Any) -> Network:
    """With no changes, this is BERT-base."""
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **changes)

    def feed(batch: int, length: int = tokens) -> Feed:
        ids = np.random.default_rng(length).integers(2, config.vocab_size, size=(batch, length))
        # Given a mask of ones, PyTorch would skip it when eager, and warm up the wrong kernels.
        mask = np.ones_like(ids)
        mask[:, -1] = 0
        return [ids, mask]

    model = _with_biases(transformers.AutoModel.from_config(config))
    return Network(FirstOutput(model, "input_ids", "attention_mask").eval(), feed)


@torch.no_grad()
def llama(**settings: Any) -> Any:
    """Returns a LlamaForCausalLM in f32, whose numbers all fit f16 as a published one's do."""
    torch.manual_seed(0)
    config = transformers.LlamaConfig(head_dim=64, tie_word_embeddings=True, **settings)
    return _with_biases(transformers.LlamaForCausalLM(config)).half().float().eval()


@torch.no_grad()
def _with_biases(model: Any) -> Any:
    """Fresh biases are all 0 and fresh scales all 1, which a compiler could drop or share."""
    for parameter in model.parameters():
        if parameter.dim() == 1:
            parameter += 0.02 * torch.randn_like(parameter)
    return model


def widths(layers: int, heads: int, width: int, inner: int = 0) -> dict[str, Any]:
    return {
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
        "hidden_size": width,
        "intermediate_size": inner or 4 * width,
    }


SMOLLM2 = widths(30, 9, 576, 1536) | {"num_key_value_heads": 3, "vocab_size": 49152}
LLAMA_1B = widths(16, 32, 2048) | {"num_key_value_heads": 8, "vocab_size": 128256}
