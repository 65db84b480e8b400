"""Models that f16, an exact transform or an unpadded convolution have made trouble for."""

import huggingface_hub
import numpy as np
import openvino as ov
import pytest
import torch
import transformers

from support import F16, STRICT, compile_on_gpu, core, need_published, random, relative_error, steps

pytestmark = pytest.mark.models


@pytest.mark.parametrize("scale", [-1, 8])
def test_flan_t5_in_f16(scale, record_property):
    name = need_published("google/flan-t5-small")
    module = transformers.T5ForConditionalGeneration.from_pretrained(name, use_cache=False).eval()
    tokenize = transformers.AutoTokenizer.from_pretrained(name)
    feed = dict(tokenize("Translate to German: The house is wonderful.", return_tensors="pt"))
    feed["decoder_input_ids"] = torch.tensor([[0, 644, 4598, 229]])
    with torch.no_grad():
        expected = module(**feed).logits.numpy()
    model = ov.convert_model(module, example_input=feed)
    compiled = compile_on_gpu(model, F16 | {"ACTIVATIONS_SCALE_FACTOR": scale})
    error = relative_error(compiled({k: x.numpy() for k, x in feed.items()})[0], expected)
    record_property("relative_error", error)
    assert error < 6e-4
    assert any(step["runtimePrecision"] == "f16" for step in steps(compiled)) == (scale > 1)


@pytest.mark.parametrize("positions", ["relative", "rotary"])
def test_wav2vec2_conformer(positions):
    torch.manual_seed(0)
    config = transformers.Wav2Vec2ConformerConfig(
        hidden_size=64,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=96,
        conv_dim=[32] * 7,
        position_embeddings_type=positions,
    )
    module = transformers.Wav2Vec2ConformerModel(config).eval()
    sound = random(1, 6000)
    with torch.no_grad():
        expected = module(torch.from_numpy(sound)).last_hidden_state.numpy()
    model = ov.convert_model(module, example_input=torch.from_numpy(sound))
    assert relative_error(compile_on_gpu(model)(sound)[0], expected) < 1e-5


@pytest.mark.large
def test_kokoro_speaks():
    name = need_published("onnx-community/Kokoro-82M-v1.0-ONNX")
    model = core().read_model(huggingface_hub.hf_hub_download(name, "onnx/model.onnx"))
    feed = [np.int64([[0, 50, 83, 54, 156, 57, 135, 0]]), random(1, 256) / 10, np.float32([1])]
    # The phases of near silence are noise, so no two runtimes agree from there on.
    model.add_outputs([n.output(0) for n in model.get_ops() if n.get_type_name() == "STFT"])
    got, want = compile_on_gpu(model)(feed), core().compile_model(model, "CPU", STRICT)(feed)
    assert got[0].shape == want[0].shape and np.isfinite(got[0]).all() and got[0].std() > 0
    assert relative_error(got[1], want[1]) < 5e-3
