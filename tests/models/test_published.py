"""ResNet-50, BERT and MiniLM with their published weights, against PyTorch or ONNX Runtime."""

import dataclasses
from collections.abc import Callable

import huggingface_hub
import numpy as np
import onnxruntime
import openvino as ov
import pytest
import torch
import transformers

from support import (
    F16,
    LIBRARY,
    OWN,
    STRICT,
    compile_on_gpu,
    core,
    fallbacks,
    has_tensor_cores,
    need_published,
    need_tensor_cores,
    random,
    relative_error,
    steps,
)

pytestmark = pytest.mark.models


@dataclasses.dataclass
class Case:
    model: ov.Model
    reference: Callable
    # Inputs of two different shapes.
    feeds: list
    # Those of the static and of the dynamic model: by precision, on the libraries and on our own.
    steps: dict
    # The measured ones of docs/precision.md, by setting.
    errors: dict


def tokens(batch, length):
    """The last sequence is padded for a third of its length."""
    ids = np.random.default_rng(length).integers(1000, 20000, (batch, length))
    mask = np.ones_like(ids)
    mask[-1, -length // 3 :] = 0
    types = np.int64(np.arange(length) > length // 2) * mask
    return {"input_ids": ids * mask, "attention_mask": mask, "token_type_ids": types}


def from_pytorch(module, feeds, steps, errors):
    def tensors(feed):
        return {name: torch.from_numpy(array) for name, array in feed.items()}

    @torch.no_grad()
    def reference(feed):
        return [y.numpy() for y in module(**tensors(feed)).values()]

    model = ov.convert_model(module.eval(), example_input=tensors(feeds[1]))
    return Case(model, reference, feeds, steps, errors)


def resnet():
    module = transformers.AutoModelForImageClassification.from_pretrained(
        need_published("microsoft/resnet-50")
    )
    feeds = [{"pixel_values": random(*shape)} for shape in [(1, 3, 224, 224), (2, 3, 97, 130)]]
    errors = {"strict": 6e-7, "default": 8e-4, "f16": 2e-3, "f16 IR": 2e-3}
    counts = {"f32": (57, 57), "f16": (58, 58), "own f16": (56, 56), "own default": (56,)}
    return from_pytorch(module, feeds, counts, errors)


def bert():
    module = transformers.AutoModel.from_pretrained(need_published("google-bert/bert-base-uncased"))
    # The pooler adds two steps to the encoder's 86.
    counts = {"f32": (100, 102), "f16": (88, 90), "own f16": (64, 65), "own default": (63,)}
    errors = {"strict": 4e-6, "default": 1e-3, "f16": 9e-3, "f16 IR": 1e-3}
    return from_pytorch(module, [tokens(1, 128), tokens(2, 19)], counts, errors)


def minilm():
    path = huggingface_hub.hf_hub_download(
        need_published("Xenova/all-MiniLM-L6-v2"), "onnx/model.onnx"
    )
    session = onnxruntime.InferenceSession(path)
    feeds = [tokens(1, 128), tokens(3, 21)]
    counts = {"f32": (50, 50), "f16": (44, 44), "own f16": (32, 32), "own default": (32,)}
    errors = {"strict": 1e-6, "default": 8e-4, "f16": 3e-3, "f16 IR": 1e-3}
    return Case(
        core().read_model(path), lambda feed: session.run(None, feed), feeds, counts, errors
    )


@pytest.fixture(scope="module", params=[resnet, bert, minilm], ids=lambda make: make.__name__)
def case(request):
    return request.param()


BY_LIBRARY = LIBRARY | {"NVIDIA_OPERATION_BENCHMARK": False, "NVIDIA_DEPENDENT_LAUNCH": False}


def static_model(case):
    model = case.model.clone()
    model.reshape({name: list(array.shape) for name, array in case.feeds[0].items()})
    return model


def worst_error(compiled, case, feeds, record_property):
    error = max(
        relative_error(got, want)
        for feed in feeds
        for got, want in zip(compiled(feed).to_tuple(), case.reference(feed), strict=True)
    )
    record_property("relative_error", error)
    return error


@pytest.mark.parametrize("setting", ["strict", "default", "f16"])
@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
def test_accuracy_and_steps(case, dynamic, setting, record_property):
    config = {"strict": STRICT, "default": {}, "f16": F16}[setting]
    compiled = compile_on_gpu(case.model if dynamic else static_model(case), config | BY_LIBRARY)
    error = worst_error(compiled, case, case.feeds[: 1 + dynamic], record_property)
    assert error < 2 * case.errors[setting]
    assert len(steps(compiled)) == case.steps["f16" if setting == "f16" else "f32"][dynamic]


@pytest.mark.parametrize(
    ("setting", "dynamic"),
    [
        ("f16", False),
        *(
            pytest.param(*rest, marks=pytest.mark.large)
            for rest in [("f16", True), ("default", False)]
        ),
    ],
)
def test_on_our_own_kernels(case, setting, dynamic, record_property, capfd):
    need_tensor_cores()
    config = OWN | (F16 if setting == "f16" else {})
    compiled = compile_on_gpu(case.model if dynamic else static_model(case), config)
    assert worst_error(compiled, case, case.feeds[:1], record_property) < 2 * case.errors[setting]
    assert len(steps(compiled)) == case.steps[f"own {setting}"][dynamic]
    assert not {"cublaslt", "cudnn"} & {step["primitiveType"] for step in steps(compiled)}
    assert fallbacks(capfd) == []


def test_an_ir_compressed_to_f16(case, tmp_path, record_property):
    ov.save_model(case.model, tmp_path / "modèle compressé.xml")
    compiled = compile_on_gpu(tmp_path / "modèle compressé.xml", BY_LIBRARY)
    assert worst_error(compiled, case, case.feeds, record_property) < 2 * case.errors["f16 IR"]
    assert len(steps(compiled)) == case.steps["f32"][True]


def test_a_new_shape_compiles_nothing_and_a_repeated_one_is_one_launch(case, meter):
    compiled = compile_on_gpu(case.model, F16 | BY_LIBRARY)
    request = compiled.create_infer_request()
    before = meter.counters()
    first = [request.infer(feed)[0] for feed in [*case.feeds, *case.feeds, *case.feeds]]
    assert (meter.counters() - before).programs_compiled == 0

    before = meter.counters()
    again = request.infer(case.feeds[0])[0]
    used = meter.counters() - before
    assert (used.graph_launches, used.kernel_launches, used.library_calls) == (1, 0, 0)
    assert (used.device_allocations, used.pinned_allocations, used.graph_captures) == (0, 0, 0)
    np.testing.assert_array_equal(again, first[0])
    attention = "attention_tensor_cores" if has_tensor_cores() else "attention_plain"
    fast = {"MatMul": "cublaslt", "Convolution": "cudnn", "ScaledDotProductAttention": attention}
    for step in steps(compiled):
        assert step["primitiveType"] == fast.get(step["layerType"], "generated")
