"""What the plugin does when one of NVIDIA's libraries declines an algorithm or a problem."""

import gc
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import openvino.opset16 as ops
import pytest

from openvino_nvidia.properties import operation_benchmark
from simulator import wheels
from simulator.client import Cuda
from simulator.control import environment_without_simulator
from simulator.wheels import constants
from support import STRICT, assert_close, build, check, compile_on_gpu, random, steps
from support.device import used_by

X = random(1, 8, 3, 8)


def matmul(columns=5):
    w = random(8, columns)
    return build(lambda x: ops.matmul(x, w, False, False), X, dynamic=[0]), X @ w


def convolution():
    w = random(5, 8, 1, 1)
    model = build(lambda x: ops.convolution(x, w, [1, 1], [0, 0], [0, 0], [1, 1]), X, dynamic=[0])
    return model, np.einsum("nchw,kc->nkhw", X, w[..., 0, 0])


def infer_despite(simulator, problem, call, status, nth=1, config=STRICT):
    """Checks the result, and returns what the inference used."""
    model, expected = problem
    compiled = compile_on_gpu(model, config)
    before = simulator.counters()
    simulator.fail(call, nth, constants()[status])
    assert_close(compiled(X).to_tuple(), expected)
    assert simulator.pending_failures() == 0
    return simulator.counters() - before


refusals = pytest.mark.parametrize(
    ("problem", "call", "status"),
    [
        (matmul, "cublasLtMatmul", "CUBLAS_STATUS_NOT_SUPPORTED"),
        (matmul, "cublasLtMatmul", "CUBLAS_STATUS_INVALID_VALUE"),
        (convolution, "cudnnBackendExecute", "CUDNN_STATUS_NOT_SUPPORTED"),
        (convolution, "cudnnBackendExecute", "CUDNN_STATUS_BAD_PARAM"),
    ],
)


def what_computes(compiled):
    return [s["primitiveType"] for s in steps(compiled) if s["layerType"] != "Reorder"]


@refusals
@pytest.mark.parametrize("static", [False, True])
def test_a_refusal_at_launch_takes_the_next_algorithm(
    simulator, capfd, problem, call, status, static
):
    model, expected = problem()
    if static:
        model.reshape(X.shape)
    simulator.fail(call, 1, constants()[status])
    compiled = compile_on_gpu(model)
    for _ in range(3):
        used = used_by(simulator, lambda: assert_close(compiled(X).to_tuple(), expected))
    assert simulator.pending_failures() == 0
    assert (used.graph_launches, used.kernel_launches, used.library_calls) == (1, 0, 0)
    assert what_computes(compiled) == ["cublaslt" if problem is matmul else "cudnn"]
    assert capfd.readouterr().err == ""


@refusals
def test_after_the_last_algorithm_a_generated_kernel_runs(simulator, capfd, problem, call, status):
    model, expected = problem()
    compiled = compile_on_gpu(model, STRICT | {"PERF_COUNT": True})
    request, refused = compiled.create_infer_request(), 0
    while "generated" not in what_computes(compiled):
        simulator.fail(call, 1, constants()[status])
        assert_close(request.infer(X).to_tuple(), expected)
        assert (refused := refused + 1) <= 8
    assert {info.exec_type for info in request.profiling_info} == {"generated"}
    assert f"slow generated kernel, because {call} failed with {status}" in capfd.readouterr().err


def test_a_refusal_in_a_capture_costs_only_the_graph(simulator, capfd):
    model, expected = matmul()
    compiled = compile_on_gpu(model)
    compiled(X)
    simulator.fail("cublasLtMatmul", 1, constants()["CUBLAS_STATUS_NOT_SUPPORTED"])
    before = simulator.calls()
    assert_close(compiled(X).to_tuple(), expected)
    assert (simulator.calls() - before)["cublasLtMatmulAlgoGetHeuristic"] == 0
    assert "without a CUDA Graph" in capfd.readouterr().err


def test_a_refusal_while_weights_are_folded(simulator):
    a, b = random(8, 4), random(4, 5)
    simulator.fail("cublasLtMatmul", 1, constants()["CUBLAS_STATUS_NOT_SUPPORTED"])
    check(lambda x: ops.matmul(x, ops.matmul(a, b, False, False), False, False), [X], X @ a @ b)
    assert simulator.pending_failures() == 0


def test_a_refusal_by_cutensor(simulator):
    a, b = random(2, 3, 4, 5), random(5, 6, 3, 7)
    simulator.fail("cutensorContract", 1, 15)  # CUTENSOR_STATUS_NOT_SUPPORTED
    equation = "abcd,debf->aecf"
    compiled = check(lambda *x: ops.einsum(x, equation), [a, b], np.einsum(equation, a, b))
    assert simulator.pending_failures() == 0
    assert what_computes(compiled) == ["generated"]


@pytest.mark.parametrize("dynamic", [False, [0]])
def test_batches_past_65535_are_split(dynamic):
    a, b = random(140_000, 2, 3), random(140_000, 3, 2)
    compiled = check(lambda a, b: ops.matmul(a, b, False, False), [a, b], a @ b, dynamic=dynamic)
    assert what_computes(compiled) == ["cublaslt"]

    def residual_block(x):
        y = ops.convolution(x, w, [1, 1], [0, 0], [0, 0], [1, 1])
        return ops.relu(ops.convolution(y, w, [1, 1], [0, 0], [0, 0], [1, 1]) + y)

    x, w = random(70_000, 2, 1, 3), random(2, 2, 1, 1)
    y = np.einsum("nchw,kc->nkhw", x, w[..., 0, 0])
    expected = np.maximum(np.einsum("nchw,kc->nkhw", y, w[..., 0, 0]) + y, 0)
    assert what_computes(check(residual_block, [x], expected, dynamic=dynamic)) == ["cudnn"] * 2


@pytest.mark.parametrize("problem", [matmul, convolution])
def test_handles_are_reused_since_destroying_one_breaks_captures(meter, problem):
    def use_and_drop():
        compile_on_gpu(problem()[0])(X)
        gc.collect()

    use_and_drop()
    before = meter.counters()
    with Cuda() as cuda, cuda.capture() as graph, ThreadPoolExecutor() as pool:
        pool.submit(use_and_drop).result()
    assert graph
    assert (meter.counters() - before).live_libraries == 0


def test_the_real_cudnn_gets_cublaslt_and_its_own_parts(tmp_path):
    folder = wheels.find("cudnn/lib")
    for part in folder.glob("libcudnn_*"):
        command = ["g++", "-shared", "-xc++", os.devnull, f"-Wl,-soname,{part.name}", "-o"]
        subprocess.run([*command, tmp_path / part.name], check=True)
    script = """if True:
        import ctypes, openvino
        from openvino_nvidia._tool.plugin import ask
        cudnn = ctypes.CDLL(ask("open_library", "cuDNN")["path"][0][0])
        descriptor, tensor = ctypes.c_void_p(), 17
        assert cudnn.cudnnBackendCreateDescriptor(tensor, ctypes.byref(descriptor)) == 0
        print(open("/proc/self/maps").read())"""
    environment = environment_without_simulator() | {"LD_LIBRARY_PATH": str(tmp_path)}
    command = [sys.executable, "-c", script]
    mapped = subprocess.check_output(command, cwd="/", env=environment, text=True)
    assert str(tmp_path) not in mapped
    assert all(f"/{part.name}" in mapped for part in folder.glob("libcudnn_*"))
    assert "/libcublasLt.so" in mapped


@refusals
def test_timing_passes_over_a_candidate_that_will_not_run(simulator, problem, call, status):
    infer_despite(simulator, problem(), call, status, config=STRICT | {operation_benchmark: True})


@pytest.mark.parametrize("status", ["CUDNN_STATUS_NOT_SUPPORTED_SHAPE", "CUDNN_STATUS_BAD_PARAM"])
def test_an_engine_without_a_plan_gives_way_to_the_next(simulator, status):
    compiled = compile_on_gpu(convolution()[0])
    before = simulator.calls()
    compiled(X)
    # The plan is the last descriptor before that of the addresses.
    plan = (simulator.calls() - before)["cudnnBackendFinalize"] - 1
    used = infer_despite(simulator, convolution(), "cudnnBackendFinalize", status, plan)
    assert used.library_calls == 1


def test_only_a_vector_that_cublaslt_calls_invalid_gets_a_generated_kernel(simulator):
    refusal = "cublasLtMatmulAlgoGetHeuristic", "CUBLAS_STATUS_INVALID_VALUE"
    assert infer_despite(simulator, matmul(columns=1), *refusal).library_calls == 0
    with pytest.raises(RuntimeError, match="AlgoGetHeuristic failed with"):
        infer_despite(simulator, matmul(), *refusal)


def test_an_error_carries_the_reason_that_cudnn_gives(simulator):
    with pytest.raises(RuntimeError, match="EXECUTION_FAILED: the simulator prints its reasons"):
        infer_despite(
            simulator, convolution(), "cudnnBackendExecute", "CUDNN_STATUS_EXECUTION_FAILED"
        )
