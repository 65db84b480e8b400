"""`openvino-nvidia inspect`."""

import json
import os
import subprocess
import sys

import numpy as np
import openvino as ov
import openvino.opset16 as ops
import pytest

from support import OWN, build, compile_on_gpu, random, steps


def classifier(x):
    return ops.softmax(ops.relu(ops.matmul(x, random(64, 32), False, False)), 1)


@pytest.fixture
def inspect(tmp_path):
    def inspect(model, *options, fails=False):
        path = tmp_path / "modèle 1.xml"
        ov.save_model(model, path, compress_to_fp16=False)
        result = subprocess.run(
            [sys.executable, "-m", "openvino_nvidia", "inspect", path, *options],
            env={**os.environ, "CUDA_VISIBLE_DEVICES": "", "SIMULATOR_MISSING": "libcuda.so.1"},
            capture_output=True,
            text=True,
        )
        assert bool(result.returncode) == fails, result.stderr
        assert "Traceback" not in result.stderr
        return json.loads(result.stdout) if "--json" in options else result.stdout + result.stderr

    return inspect


def test_steps_are_those_that_run_and_memory_is_counted(inspect, tmp_path):
    model = build(classifier, random(8, 64))
    report = inspect(model, "--json", "--kernels", tmp_path / "kernels")
    ran = steps(compile_on_gpu(model, {}))
    assert [(step["type"], step["layers"]) for step in report["steps"]] == [
        (step["layerType"], step["originalLayersNames"]) for step in ran
    ]
    assert report["weight_bytes"] == 64 * 32 * 4
    assert report["activation_bytes"] == (8 * 64 + 2 * 8 * 32) * 4
    assert report["kernels"]
    for name in report["kernels"]:
        source = (tmp_path / "kernels" / f"{name}.cu").read_text()
        assert f" {name}(" in source
        assert (tmp_path / "kernels" / source.split('"')[1]).exists()


def test_a_static_step_has_the_blocks_and_threads_of_its_launch(inspect, simulator):
    def model(x):
        heads = ops.reshape(classifier(x), np.int64([1, 4, -1, 32]), False)
        return ops.cum_sum(ops.scaled_dot_product_attention(heads, heads, heads), 3)

    x = random(256, 64)
    listed = inspect(build(model, x), "--json")["steps"]
    compiled = compile_on_gpu(build(model, x), OWN)
    with simulator.profiled() as launches:
        compiled(x)
    assert [(step["blocks"], step["threads"]) for step in listed] == [
        (launch.blocks, launch.threads) for launch in launches
    ]
    assert listed[0]["bytes"] == (256 * 64 + 64 * 32 + 256 * 32) * 4
    unknown = inspect(build(classifier, x, dynamic=[0]), "--json")["steps"][0]
    assert (unknown["blocks"], unknown["threads"], unknown["bytes"]) == (None, None, None)


def test_shape_and_precision_decide_the_memory(inspect):
    model = build(classifier, random(8, 64), dynamic=[0])
    assert "--shape fixes" in inspect(model)
    for shape in ["[16,64]", "input0[16,64]"]:
        report = inspect(model, "--json", "--shape", shape)
        assert report["activation_bytes"] == (16 * 64 + 2 * 16 * 32) * 4
    assert inspect(model, "--json", "--precision", "f16")["weight_bytes"] == 64 * 32 * 2


def test_architecture_decides_the_kernels(inspect):
    model = build(ops.scaled_dot_product_attention, *[random(1, 2, 16, 64)] * 3)
    assert "attention_tensor_cores" in inspect(model)
    assert "attention_plain" in inspect(model, "--arch", "sm_75")


def test_unsupported_operations_are_listed(inspect):
    words = ops.parameter([2], ov.Type.string)
    model = ov.Model(ops.string_tensor_unpack(words).outputs(), [words])
    report = inspect(model, "--json", fails=True)
    assert "StringTensorUnpack" in [node["type"] for node in report["unsupported"]]
    assert report["steps"] == []


def test_input_that_decides_the_steps_is_named(inspect):
    x = ops.parameter(ov.PartialShape.dynamic(), np.float32, name="x")
    assert inspect(ov.Model([ops.relu(x)], [x]), "--json")["deciding_inputs"] == ["x"]


@pytest.mark.parametrize(
    ("option", "expected"),
    [
        ("--shape=other[1,64]", "'other' is not found"),
        ("--shape=[1,63]", "Incompatible"),
        ("--shape=1x64", "is not like"),
        ("--arch=sm_52", "compute capability"),
        ("--arch=hopper", "such as sm_90"),
    ],
)
def test_bad_option_is_named(inspect, option, expected):
    assert expected in inspect(build(classifier, random(8, 64)), option, fails=True)
