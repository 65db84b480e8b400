"""Public models with their real weights, against their own framework.

Run them with `pip install ".[test,large]"` and `pytest -m large tests/models`.
"""

import re

import numpy as np
import openvino as ov
import pytest

from support import (
    F16,
    STRICT,
    compile_on_gpu,
    core,
    need_published,
    random,
    relative_error,
    step_counts,
)

pytestmark = [pytest.mark.large, pytest.mark.models]

SENTENCES = ["translate English to German: The house is wonderful.", "A short one."]


def load(kind, name, **options):
    import transformers

    return getattr(transformers, kind).from_pretrained(need_published(name), **options)


def trace(network, inputs):
    """The OpenVINO model of a network's first output, and a function that runs PyTorch."""
    import torch

    class FirstOutput(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.network = network

        def forward(self, *tensors):
            return self.network(**dict(zip(inputs, tensors, strict=True)))[0]

    module = FirstOutput().eval()

    @torch.no_grad()
    def reference(*arrays):
        return module(*map(torch.from_numpy, arrays)).numpy()

    example = tuple(map(torch.from_numpy, inputs.values()))
    return ov.convert_model(module, example_input=example), reference


def pictures(count, seed=0):
    """Smooth blobs of colour, which excite a trained network more than noise does."""
    import torch

    coarse = torch.from_numpy(random(count, 3, 14, 14, seed=seed))
    return torch.nn.functional.interpolate(coarse, 224, mode="bicubic").numpy()


# A tolerance is twice the error in docs/quantization.md, unless its test gives a reason.
def compare(model, reference, calls, tolerance, config=STRICT):
    compiled = compile_on_gpu(model, config)
    for arrays in calls:
        error = relative_error(compiled(list(arrays))[0], reference(*arrays))
        print(f"relative error {error:.1e}, steps {step_counts(compiled)}")
        assert error < tolerance
    return step_counts(compiled)


def test_vit():
    network = load("ViTForImageClassification", "google/vit-base-patch16-224")
    model, reference = trace(network, {"pixel_values": pictures(1)})
    counts = compare(model, reference, [[pictures(1, seed=1)]], 7.8e-3, F16)
    assert counts["ScaledDotProductAttention"] == 12
    assert counts["MatMul"] == 4 * 12 + 1


def test_whisper():
    network = load("WhisperForConditionalGeneration", "openai/whisper-tiny")
    network.config.use_cache = False
    features = random(1, 80, 3000) / 2
    tokens = np.array([[50258, 50259, 50359, 50363, 440]])
    names = ["input_features", "decoder_input_ids", "decoder_attention_mask"]
    start = tokens[:, :3].copy()
    example = dict(zip(names, [features, start, np.ones_like(start)], strict=True))
    counts = compare(*trace(network, example), [[features, tokens, np.ones_like(tokens)]], 1.36e-6)
    assert counts["ScaledDotProductAttention"] == 4 + 2 * 4


@pytest.fixture(scope="module")
def t5():
    network = load("T5ForConditionalGeneration", "google-t5/t5-small", use_cache=False)
    tokenizer = load("AutoTokenizer", "google-t5/t5-small")
    calls = []
    for sentences, answer in [(SENTENCES, [[0, 644, 4598], [0, 71, 710]]), (SENTENCES[:1], [[0]])]:
        text = tokenizer(sentences, padding=True, return_tensors="np")
        calls.append([text["input_ids"], text["attention_mask"], np.array(answer)])
    names = ["input_ids", "attention_mask", "decoder_input_ids"]
    return *trace(network, dict(zip(names, calls[0], strict=True))), calls


def test_t5(t5):
    assert compare(*t5, 4.6e-7)["ScaledDotProductAttention"] == 6 + 2 * 6


@pytest.mark.parametrize("mode", ["INT8_ASYM", "INT4_ASYM", "NF4"])
def test_t5_with_weights_compressed_by_nncf(t5, meter, mode):
    import nncf

    model, _, calls = t5
    options = {} if "8" in mode else {"group_size": 64}
    model = nncf.compress_weights(model.clone(), mode=nncf.CompressWeightsMode[mode], **options)
    exact = {"INFERENCE_PRECISION_HINT": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0}
    on_cpu = core().compile_model(model, "CPU", exact)
    compare(model, lambda *arrays: on_cpu(list(arrays))[0], calls, 8.4e-7)

    constants = [op for op in model.get_ops() if op.get_type_name() == "Constant"]
    before = meter.counters()
    compiled = compile_on_gpu(model)
    held = (meter.counters() - before).live_device_bytes
    print(f"{held} bytes on the device, {sum(op.get_byte_size() for op in constants)} in the model")
    assert compiled and held < 1.1 * sum(op.get_byte_size() for op in constants)


def resnet18():
    """timm's weights in the same architecture from transformers, which needs no torchvision."""
    import transformers
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    config = transformers.ResNetConfig(
        depths=[2] * 4, hidden_sizes=[64, 128, 256, 512], layer_type="basic", num_labels=1000
    )
    network = transformers.ResNetForImageClassification(config)
    weights = load_file(
        hf_hub_download(need_published("timm/resnet18.a1_in1k"), "model.safetensors")
    )
    renamings = {
        r"^conv1": "resnet.embedder.embedder.convolution",
        r"^bn1": "resnet.embedder.embedder.normalization",
        r"^layer(\d)": lambda match: f"resnet.encoder.stages.{int(match[1]) - 1}.layers",
        r"conv(\d)": lambda match: f"layer.{int(match[1]) - 1}.convolution",
        r"bn(\d)": lambda match: f"layer.{int(match[1]) - 1}.normalization",
        r"downsample\.0": "shortcut.convolution",
        r"downsample\.1": "shortcut.normalization",
        r"^fc": "classifier.1",
    }
    for old, new in renamings.items():
        weights = {re.sub(old, new, name): tensor for name, tensor in weights.items()}
    network.load_state_dict(weights)
    return network


def test_resnet18_quantized_by_nncf():
    import nncf

    model, reference = trace(resnet18(), {"pixel_values": pictures(1)})
    samples = [pictures(1, seed) for seed in range(8)]
    model = nncf.quantize(model, nncf.Dataset(samples), subset_size=len(samples))

    # PyTorch runs the network unquantized, so the CPU device shows what quantizing costs.
    noise = relative_error(core().compile_model(model, "CPU")(samples[0])[0], reference(samples[0]))
    print(f"the CPU device's error is {noise:.1e}")
    counts = compare(model, reference, [samples[:1]], tolerance=1.5 * noise)
    assert counts["Convolution"] == 20


def test_minilm_quantized_by_onnx_runtime():
    import onnxruntime
    from huggingface_hub import hf_hub_download

    path = hf_hub_download(need_published("Xenova/all-MiniLM-L6-v2"), "onnx/model_quantized.onnx")
    tokenizer = load("AutoTokenizer", "Xenova/all-MiniLM-L6-v2")
    session = onnxruntime.InferenceSession(path)
    names = [port.name for port in session.get_inputs()]
    text = tokenizer(SENTENCES, padding=True, return_tensors="np")

    def reference(*arrays):
        return session.run(None, dict(zip(names, arrays, strict=True)))[0]

    # Where a last bit differs, an activation may round to the next of its 256 levels.
    counts = compare(core().read_model(path), reference, [[text[n] for n in names]], tolerance=5e-2)
    assert (counts["ScaledDotProductAttention"], counts["MatMul"]) == (6, 4 * 6)
