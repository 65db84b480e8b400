"""What the stand-ins record reaches the real tools, which catch what the stand-ins cannot."""

import json
from dataclasses import replace

import pytest

from simulator.control import environment_without_simulator, run_python
from simulator.cudnn_backend import Backend, attribute, tree
from simulator.cudnn_graphs import Convolution

FUSED = Convolution(epilogue=("residual", "bias", "RELU_FWD"))


@pytest.fixture
def check_recording(simulated_cuda, tmp_path, monkeypatch):
    monkeypatch.setenv("SIMULATOR_RECORD", str(tmp_path))
    environment = environment_without_simulator()
    return lambda: run_python("-m", "simulator.real_tools", tmp_path, environment=environment)


def test_the_real_cudnn_precompiles_what_the_stand_in_does(
    simulated_cuda, check_recording, tmp_path
):
    convolutions = [
        Convolution(),
        Convolution(backward=True, stride=2),
        Convolution(x=(1, 4, 5, 5, 5), w=(6, 2, 3, 3, 3), padding=(0, 1), data_type="BFLOAT16"),
        Convolution(epilogue=("bias",), data_type="HALF"),
        FUSED,
        replace(FUSED, data_type="HALF", virtual_type="HALF"),
        Convolution(epilogue=("bias", "IDENTITY")),
        Convolution(epilogue=("bias", "residual")),
        Convolution(epilogue=("residual",)),
        Convolution(epilogue=("RELU_FWD",)),
    ]
    handle = simulated_cuda.create("cudnnCreate", "cudnnDestroy")
    precompiled = {}
    with Backend(simulated_cuda.library) as backend:
        for convolution in convolutions:
            graph = backend.build(
                convolution.graph(attribute("OPERATIONGRAPH_HANDLE", "HANDLE", [handle]))
            )
            *_, (config, notes) = [
                engine
                for mode in ("A", "FALLBACK")
                for engine in backend.engine_configs(graph, mode)
            ]
            backend.build(
                tree(
                    "EXECUTION_PLAN",
                    attribute("EXECUTION_PLAN_HANDLE", "HANDLE", [handle]),
                    attribute("EXECUTION_PLAN_ENGINE_CONFIG", "BACKEND_DESCRIPTOR", [config]),
                )
            )
            (path,) = set(tmp_path.glob("graphs/*.json")) - precompiled.keys()
            precompiled[path] = "RUNTIME_COMPILATION" not in notes

    _, output = check_recording()
    assert "10 graphs, 5 problems" in output
    assert precompiled == {path: str(path) not in output for path in precompiled}
    assert [json.loads(path.read_text())["strict"] for path in precompiled][:3] == [
        True,
        True,
        False,
    ]
