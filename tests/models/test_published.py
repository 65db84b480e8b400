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
    STRICT,
    compile_on_gpu,
    core,
    has_tensor_cores,
    need_published,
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
    most_steps: int


def tokens(batch, length):
    """The last sequence is padded for a third of its length."""
    ids = np.random.default_rng(length).integers(1000, 20000, (batch, length))
    mask = np.ones_like(ids)
    mask[-1, -length // 3 :] = 0
    types = np.int64(np.arange(length) > length // 2) * mask
    return {"input_ids": ids * mask, "attention_mask": mask, "token_type_ids": types}


def from_pytorch(module, feeds, most_steps):
    def tensors(feed):
        return {name: torch.from_numpy(array) for name, array in feed.items()}

    @torch.no_grad()
    def reference(feed):
        return [y.numpy() for y in module(**tensors(feed)).values()]

    model = ov.convert_model(module.eval(), example_input=tensors(feeds[1]))
    return Case(model, reference, feeds, most_steps)


def resnet():
    module = transformers.AutoModelForImageClassification.from_pretrained(
        need_published("microsoft/resnet-50")
    )
    feeds = [{"pixel_values": random(*shape)} for shape in [(1, 3, 224, 224), (2, 3, 97, 130)]]
    return from_pytorch(module, feeds, 60)


def bert():
    module = transformers.AutoModel.from_pretrained(need_published("google-bert/bert-base-uncased"))
    return from_pytorch(module, [tokens(1, 128), tokens(2, 19)], 105)


def minilm():
    path = huggingface_hub.hf_hub_download(
        need_published("Xenova/all-MiniLM-L6-v2"), "onnx/model.onnx"
    )
    session = onnxruntime.InferenceSession(path)
    feeds = [tokens(1, 128), tokens(3, 21)]
    return Case(core().read_model(path), lambda feed: session.run(None, feed), feeds, 56)


@pytest.fixture(scope="module", params=[resnet, bert, minilm], ids=lambda make: make.__name__)
def case(request):
    return request.param()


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


@pytest.mark.parametrize(
    ("config", "limit"), [(STRICT, 1e-3), ({}, 1e-2), (F16, 3e-2)], ids=["strict", "default", "f16"]
)
@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
def test_accuracy_and_steps(case, dynamic, config, limit, record_property):
    compiled = compile_on_gpu(case.model if dynamic else static_model(case), config)
    assert worst_error(compiled, case, case.feeds[: 1 + dynamic], record_property) < limit
    record_property("steps", len(steps(compiled)))
    assert len(steps(compiled)) <= case.most_steps


def test_an_ir_compressed_to_f16(case, tmp_path, record_property):
    ov.save_model(case.model, tmp_path / "modèle compressé.xml")
    compiled = compile_on_gpu(tmp_path / "modèle compressé.xml", {})
    assert worst_error(compiled, case, case.feeds, record_property) < 1e-2
    assert len(steps(compiled)) <= case.most_steps


def test_a_new_shape_compiles_nothing_and_a_repeated_one_is_one_launch(case, meter):
    compiled = compile_on_gpu(case.model, F16)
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
