"""SmolLM2 through Optimum and OpenVINO GenAI. docs/language-models.md says how to run these."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from support import (
    F16,
    LIBRARY,
    OWN,
    STRICT,
    compile_on_gpu,
    core,
    need_published,
    relative_error,
    steps,
)

pytestmark = pytest.mark.large

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = "The three largest planets are"
NEW_TOKENS = 12
EXACT_CPU = {
    "INFERENCE_PRECISION_HINT": "f32",
    "KV_CACHE_PRECISION": "f32",
    "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0,
}


@pytest.fixture(scope="module", params=["fp16", "int4"])
def folder(request, tmp_path_factory):
    pytest.importorskip("optimum.intel")
    need_published(NAME)
    folder = tmp_path_factory.mktemp("smollm") / request.param
    options = ["--group-size", "64"] if request.param == "int4" else []
    export = ["export", "openvino", "-m", NAME, "--weight-format", request.param, *options, folder]
    subprocess.run([Path(sys.executable).with_name("optimum-cli"), *export], check=True)
    return folder


def generate(model, prompts=(PROMPT,), **options):
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(NAME, padding_side="left")
    inputs = tokenizer(list(prompts), return_tensors="pt", padding=True)
    return model.generate(**inputs, max_new_tokens=NEW_TOKENS, do_sample=False, **options).tolist()


def optimum(folder, device, config):
    from optimum.intel import OVModelForCausalLM

    return OVModelForCausalLM.from_pretrained(folder, device=device, ov_config=config)


def reference(folder):
    """PyTorch, or for int4 weights, which it does not have, OpenVINO's CPU device."""
    from transformers import AutoModelForCausalLM

    if folder.name == "int4":
        return optimum(folder, "CPU", EXACT_CPU)
    return AutoModelForCausalLM.from_pretrained(NAME, dtype="float32")


def strict(folder):
    """For many tokens, on whichever side the simulator runs faster."""
    return STRICT | (OWN if folder.name == "int4" else LIBRARY)


def test_optimum_gives_the_reference_tokens(folder):
    ours, theirs = optimum(folder, "NVIDIA", strict(folder)), reference(folder)
    for options in [{}, {"num_beams": 3}, {"prompts": [PROMPT, "Once upon a time, in a far land"]}]:
        assert generate(ours, **options) == generate(theirs, **options)


def test_genai_gives_the_tokens_of_the_cpu_in_a_chat(folder):
    genai = pytest.importorskip("openvino_genai")

    def chat(device, config):
        pipeline = genai.LLMPipeline(folder, device, **config)
        pipeline.start_chat()
        questions = ["Name a planet.", "And another?"]
        return [pipeline.generate(q, max_new_tokens=NEW_TOKENS, do_sample=False) for q in questions]

    assert chat("NVIDIA", strict(folder)) == chat("CPU", EXACT_CPU | {"ATTENTION_BACKEND": "SDPA"})


def test_the_example(folder):
    pytest.importorskip("openvino_genai")
    example = Path(__file__).parents[2] / "examples" / "generate.py"
    assert "Paris" in subprocess.check_output([sys.executable, example, folder], text=True)


def test_a_decode_step_is_one_launch(folder, meter, record_property):
    compiled = compile_on_gpu(folder / "openvino_model.xml", F16 | OWN)
    request = compiled.create_infer_request()
    for position in range(6):
        before = meter.counters()
        inputs = {
            "input_ids": [[100 + position]],
            "attention_mask": np.ones((1, position + 1), np.int64),
            "position_ids": [[position]],
            "beam_idx": np.int32([0]),
        }
        logits = request.infer(inputs)[0]
        used = meter.counters() - before
    assert (used.graph_launches, used.kernel_launches, used.library_calls) == (1, 0, 0)
    assert used.copied_bytes < logits.nbytes + 4096
    record_property("steps", len(steps(compiled)))
    assert len(steps(compiled)) == used.graph_kernels == 155


def test_our_own_kernels_are_as_close_to_the_cpu_as_the_libraries(folder, record_property):
    def logits(compiled):
        request, found = compiled.create_infer_request(), []
        ids = np.int64([[504, 1296, 3995, 9592, 359, 14713, 28, 18664, 284, 260, 30, 378]])
        for start, stop in [(0, 10), (10, 11), (11, 12)]:
            inputs = {
                "input_ids": ids[:, start:stop],
                "attention_mask": np.ones((1, stop), np.int64),
                "position_ids": np.arange(start, stop)[None],
                "beam_idx": np.int32([0]),
            }
            found.append(request.infer(inputs)[0])
        return np.concatenate(found, 1)

    path = folder / "openvino_model.xml"
    expected = logits(core().compile_model(path, "CPU", EXACT_CPU))
    own, library = (
        relative_error(logits(compile_on_gpu(path, F16 | kernels)), expected)
        for kernels in (OWN, LIBRARY)
    )
    record_property("relative_errors", (own, library))
    assert own < 2 * library < 2e-2
