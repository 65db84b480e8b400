"""What the plugin does when one of NVIDIA's libraries declines an algorithm or a problem."""

import numpy as np
import openvino.opset16 as ops
import pytest

from openvino_nvidia.properties import operation_benchmark
from simulator.wheels import constants
from support import STRICT, assert_close, build, compile_on_gpu, random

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


@pytest.mark.parametrize(
    ("problem", "call", "status"),
    [
        (matmul, "cublasLtMatmul", "CUBLAS_STATUS_NOT_SUPPORTED"),
        (convolution, "cudnnBackendExecute", "CUDNN_STATUS_NOT_SUPPORTED"),
    ],
)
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
