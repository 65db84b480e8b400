"""What is measured: each case, and the calls that make it up."""

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import openvino as ov
import torch

import networks
from cached_llama import CachedLlama
from llama_graph import stateful_graph
from networks import classifier, detector, efficientnet, encoder, widths, with_shapes_of
from plan import Case
from timing import Array, Feed

_TINY_TEXT: dict[str, Any] = {"tokens": 16, "vocab_size": 100}
_TINY_RESNET = {"depths": [1], "embedding_size": 8, "hidden_sizes": [32]}
_TINY_LLAMA = widths(2, 2, 128) | {"num_key_value_heads": 1, "vocab_size": 100}


@dataclass(frozen=True)
class Workload:
    module: torch.nn.Module
    feeds: list[Feed]
    expected: list[Array]
    model: ov.Model
    prompt: Feed | None = None
    """A call that fills the cache before the others."""
    for_openvino: Callable[[Feed], Feed] = list


@functools.cache
def network(name: str, small: bool) -> tuple[networks.Network, ov.Model]:
    match name:
        case "resnet-50":
            made = classifier("resnet", 32, **_TINY_RESNET) if small else classifier("resnet")
        case "vit-b16":
            made = classifier("vit", 32, **widths(1, 2, 128)) if small else classifier("vit")
        case "efficientnet-b0":
            made = efficientnet(32, stages=2) if small else efficientnet()
        case "detector":
            made = detector(8, 64) if small else detector()
        case "bert-base":
            made = encoder(**widths(1, 2, 128) | _TINY_TEXT) if small else encoder()
        case "minilm-l6":
            made = encoder(**(widths(1, 2, 64) | _TINY_TEXT if small else widths(6, 12, 384)))
    return made, made.convert()


@functools.cache
def _language_model(name: str, small: bool) -> tuple[torch.nn.Module, ov.Model]:
    full = {"smollm2-135m": networks.SMOLLM2, "llama-1b": networks.LLAMA_1B}[name]
    llama = networks.llama(**(_TINY_LLAMA if small else full))
    return llama, stateful_graph(llama, last_logits_only=True)


@functools.cache
def workload(case: Case, small: bool, device: str) -> Workload:
    if case.scenario in ("prefill", "decode"):
        return _generation(case, small, device)
    made, model = network(case.model, small)
    if case.scenario == "changing-shapes":
        lengths = [9, 5, 12] if small else np.random.default_rng(0).permutation(80) * 2 + 9
        feeds = [made.feed(case.batch, int(length)) for length in lengths]
    else:
        feeds = [made.feed(case.batch)]
        model = with_shapes_of(feeds[0], model)
    return Workload(made.module, feeds, _strict_outputs(made.module, feeds, device), model)


def _generation(case: Case, small: bool, device: str) -> Workload:
    llama, model = _language_model(case.model, small)
    start, total = (8, 11) if small else (128, 160)
    ids = np.random.default_rng(0).integers(
        llama.get_parameter("lm_head.weight").shape[0], size=total
    )
    (logits,) = _strict_outputs(networks.FirstOutput(llama, "input_ids"), [[ids[None]]], device)
    cuts = [0, *range(start, total + 1)]
    prompt, *tokens = ([ids[None, a:b], np.arange(a, b)[None]] for a, b in itertools.pairwise(cuts))
    feeds = [prompt] if case.scenario == "prefill" else tokens
    expected = [logits[:, positions[0, -1:]] for _, positions in feeds]

    def for_openvino(feed: Feed) -> Feed:
        mask = np.ones((1, feed[1][0, -1] + 1), np.int64)
        return [feed[0], mask, feed[1], np.zeros(1, np.int32)]

    before = prompt if case.scenario == "decode" else None
    return Workload(CachedLlama(llama, total), feeds, expected, model, before, for_openvino)


@torch.no_grad()
def _strict_outputs(module: torch.nn.Module, feeds: list[Feed], device: str) -> list[Array]:
    # PyTorch remembers cuDNN's algorithms for each setting of TF32, so the peers choose their own.
    allow_tf32_and_tuning(False)
    module.to(device)
    outputs = [module(*(torch.from_numpy(x).to(device) for x in feed)).cpu() for feed in feeds]
    module.cpu()
    return [output.numpy() for output in outputs]


def allow_tf32_and_tuning(allowed: bool) -> None:
    torch.backends.cuda.matmul.allow_tf32 = allowed
    torch.backends.cudnn.allow_tf32 = allowed
    torch.backends.cudnn.benchmark = allowed
