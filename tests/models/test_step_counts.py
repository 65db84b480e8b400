"""The steps of each family of models in each spelling, on narrow seeded networks of full depth."""

import numpy as np
import pytest
import torch

from llama_graph import stateful_graph
from networks import SMOLLM2, classifier, encoder, llama, widths, with_shapes_of
from support import (
    F16,
    OWN,
    STRICT,
    compile_on_gpu,
    core,
    need_tensor_cores,
    relative_error,
    step_counts,
    steps,
)

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(autouse=True)
def _on_tensor_cores():
    need_tensor_cores()


TEXT = {"tokens": 16, "vocab_size": 100}
RESNET = {"side": 64, "embedding_size": 8, "hidden_sizes": [32, 64, 96, 128]}

# The steps, as docs/performance.md gives them, and the measured error.
FAMILIES = {
    "resnet-18": (
        24,
        2.8e-3,
        classifier,
        "resnet",
        RESNET | {"depths": [2] * 4, "layer_type": "basic"},
    ),
    "resnet-50": (56, 4e-3, classifier, "resnet", RESNET),
    "resnet-101": (107, 7e-3, classifier, "resnet", RESNET | {"depths": [3, 4, 23, 3]}),
    "vit-b": (62, 1.2e-3, classifier, "vit", widths(12, 2, 128) | {"side": 64}),
    "deit-b": (62, 1.2e-3, classifier, "deit", widths(12, 2, 128) | {"side": 64}),
    "bert-base": (62, 1.4e-3, encoder, "bert", widths(12, 2, 128) | TEXT),
    "roberta-base": (63, 1.3e-3, encoder, "roberta", widths(12, 2, 128) | TEXT),
    "mpnet-base": (63, 1.4e-3, encoder, "mpnet", widths(12, 2, 128) | TEXT),
    "minilm": (32, 1e-3, encoder, "bert", widths(6, 2, 64) | TEXT),
    "distilbert": (
        32,
        1e-3,
        encoder,
        "distilbert",
        {"dim": 128, "n_heads": 2, "hidden_dim": 512} | TEXT,
    ),
}
EXPORTS = {
    "opset-14": {"dynamo": False, "opset_version": 14},  # before LayerNormalization
    "opset-17": {"dynamo": False, "opset_version": 17},
    "dynamo": {"dynamo": True},
    "dynamo-23": {"dynamo": True, "opset_version": 23},  # with Attention and Gelu
}
QUICK = [
    "resnet-18 eager opset-17",
    "resnet-50 eager converted",
    "vit-b sdpa converted",
    "deit-b eager opset-14",
    "bert-base sdpa opset-14",
    "roberta-base sdpa opset-17",
    "mpnet-base eager converted",
    "minilm sdpa dynamo",
    "distilbert eager converted",
]


def spellings():
    for name in FAMILIES:
        for attention in ["eager"] if name.startswith(("resnet", "mpnet")) else ["eager", "sdpa"]:
            for route in ["converted", *EXPORTS]:
                marks = [] if f"{name} {attention} {route}" in QUICK else [pytest.mark.large]
                yield pytest.param(name, attention, route, marks=marks)


@pytest.mark.parametrize(("name", "attention", "route"), list(spellings()))
def test_steps_of_a_static_model_in_f16(name, attention, route, tmp_path):
    count, error, make, family, changes = FAMILIES[name]
    network = make(family, attn_implementation=attention, **changes)
    feed = network.feed(1)
    tensors = tuple(map(torch.from_numpy, feed))
    if route == "converted":
        model = with_shapes_of(feed, network.convert())
    else:
        torch.onnx.export(network.module, tensors, tmp_path / "model.onnx", **EXPORTS[route])
        model = core().read_model(tmp_path / "model.onnx")

    compiled = compile_on_gpu(model, F16 | OWN)
    assert len(steps(compiled)) == count, step_counts(compiled)
    expected = network.module(*tensors).detach().numpy()
    assert relative_error(compiled(feed)[0], expected) < 2 * error


def narrow_smollm2(layers):
    narrow = widths(layers, 6, 384, 128) | {"num_key_value_heads": 2, "vocab_size": 200}
    return llama(**SMOLLM2 | narrow)


@pytest.mark.parametrize("last_logits_only", [False, True], ids=["optimum", "genai"])
def test_steps_of_smollm2_in_f16(last_logits_only):
    compiled = compile_on_gpu(stateful_graph(narrow_smollm2(30), last_logits_only), F16 | OWN)
    assert len(steps(compiled)) == 156, step_counts(compiled)


def test_the_stateful_graph_is_the_model_of_transformers():
    model = narrow_smollm2(2)
    ids = np.random.default_rng(0).integers(200, size=(2, 9))
    mask = np.ones_like(ids)
    mask[1, 2] = 0
    expected = model(torch.from_numpy(ids), torch.from_numpy(mask)).logits.detach().numpy()
    request = compile_on_gpu(stateful_graph(model), STRICT).create_infer_request()
    for start, stop in [(0, 6), (6, 7), (7, 9)]:
        positions = np.tile(np.arange(start, stop), (2, 1))
        logits = request.infer([ids[:, start:stop], mask[:, :stop], positions, np.int32([0, 1])])[0]
        assert relative_error(logits, expected[:, start:stop]) < 1e-4
