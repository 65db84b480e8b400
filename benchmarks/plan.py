"""The cases and contenders of a run. Only the workers import PyTorch and build the networks."""

from collections.abc import Iterator
from dataclasses import dataclass

OURS = "ours"
# Beside our defaults, these show what the race and dependent launch each gain.
VARIANTS: dict[str, dict[str, object]] = {
    "ours-library": {"NVIDIA_KERNELS": "LIBRARY"},
    "ours-own": {"NVIDIA_KERNELS": "OWN"},
    "ours-in-turn": {"NVIDIA_DEPENDENT_LAUNCH": False},
}
COMPILED_MODES = {"torch-compile": "reduce-overhead", "torch-max-autotune": "max-autotune"}
TORCH_MODES = ["torch-eager", "torch-cuda-graph", *COMPILED_MODES]
ONNX_PEERS = ["tensorrt", "onnxruntime"]

LARGE_BATCHES = {
    "resnet-50": 64,
    "bert-base": 64,
    "minilm-l6": 64,
    "vit-b16": 64,
    "efficientnet-b0": 64,
    "detector": 16,
}
LANGUAGE_MODELS = ["smollm2-135m", "llama-1b"]
MODELS = [*LARGE_BATCHES, *LANGUAGE_MODELS]
SCENARIOS = {
    "static": list(LARGE_BATCHES),
    "new-request": ["resnet-50", "minilm-l6"],
    "changing-shapes": ["minilm-l6"],
    "prefill": LANGUAGE_MODELS,
    "decode": LANGUAGE_MODELS,
}


@dataclass(frozen=True)
class Case:
    model: str
    scenario: str
    batch: int
    precision: str

    def __str__(self) -> str:
        return f"{self.model}, {self.scenario}, batch {self.batch}, {self.precision}"

    def contenders(self, peers: list[str]) -> list[str]:
        if self.scenario == "new-request":
            return [OURS]  # The peers have no such thing, so their static row stands.
        if self.model in LANGUAGE_MODELS:
            peers = [peer for peer in peers if peer in TORCH_MODES]
        if self.scenario == "changing-shapes":
            peers = [peer for peer in peers if peer != "torch-max-autotune"]
        is_headline = self.batch == 1 and self.scenario in ("static", "decode")
        return [OURS, *(VARIANTS if is_headline else []), *peers]


def cases(model: str, precision: str, batches: list[int] | None) -> Iterator[Case]:
    for scenario, models in SCENARIOS.items():
        if model in models:
            sizes = batches or [1, LARGE_BATCHES[model]] if scenario == "static" else [1]
            yield from (Case(model, scenario, batch, precision) for batch in sizes)
