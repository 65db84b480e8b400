"""LOG_LEVEL, and that no fallback goes unseen."""

import numpy as np
import openvino as ov
import openvino.opset16 as ops
import openvino.properties.log
import pytest

from support import LIBRARY, STRICT, check, compile_on_gpu, core, random, steps
from support.device import assert_computes, network

SLOW = (
    "openvino-nvidia: warning: The step for MatMul 'product' runs as a slow generated kernel, "
    "because cublaslt has no algorithm for it."
)


def said(capfd):
    return capfd.readouterr().err.splitlines()


def test_a_sound_model_says_nothing_by_default(capfd):
    compiled = compile_on_gpu(network(-1))
    for rows in (2, 2, 0, 5):
        assert_computes(compiled, rows)
    assert compiled.get_property("LOG_LEVEL") == ov.properties.log.Level.WARNING
    assert said(capfd) == []


@pytest.mark.parametrize(
    ("level", "kinds"),
    [
        ("LOG_NONE", []),
        (ov.properties.log.Level.ERR, []),
        ("LOG_WARNING", ["warning"]),
        (ov.properties.log.Level.INFO, ["info", "warning"]),
        ("LOG_DEBUG", ["info", "warning", "debug", "debug"]),
    ],
)
def test_each_level_adds_its_lines(simulator, capfd, level, kinds):
    with simulator.no_algorithms():
        compile_on_gpu(network(), LIBRARY | {"LOG_LEVEL": level, "NVIDIA_DEPENDENT_LAUNCH": False})
    assert [line.split(": ")[1] for line in said(capfd)] == kinds


def test_the_level_can_be_set_for_all_devices(capfd):
    own = ov.Core()
    own.set_property({"LOG_LEVEL": "LOG_INFO"})
    own.compile_model(network(), "NVIDIA")
    assert "Loaded 'network' on NVIDIA" in said(capfd)[-1]
    with pytest.raises(RuntimeError, match=r"LOG_LEVEL cannot be 'LOUD'.*LOG_WARNING"):
        core().compile_model(network(), "NVIDIA", {"LOG_LEVEL": "LOUD"})


def test_a_fallback_is_warned_of_once_and_named_for_the_shapes_that_took_it(simulator, capfd):
    compiled = compile_on_gpu(network(-1), STRICT | LIBRARY | {"PERF_COUNT": True})
    request = compiled.create_infer_request()

    def product_at(rows):
        assert_computes(request.infer, rows)
        assert steps(compiled)[0]["primitiveType"] == request.profiling_info[0].exec_type
        return request.profiling_info[0].exec_type

    with simulator.no_algorithms():
        assert [product_at(rows) for rows in (2, 3)] == ["generated"] * 2
    assert [product_at(rows) for rows in (4, 2, 4)] == ["cublaslt", "generated", "cublaslt"]
    assert said(capfd) == [SLOW]


def test_a_step_without_results_is_profiled_as_not_run():
    request = compile_on_gpu(network(-1), {"PERF_COUNT": True}).create_infer_request()
    assert_computes(request.infer, 0)
    assert {info.status for info in request.profiling_info} == {ov.ProfilingInfo.Status.NOT_RUN}


def test_a_failed_capture_is_warned_of_once(simulator, capfd):
    compiled = compile_on_gpu(network(-1))
    for rows in (2, 3):
        assert_computes(compiled, rows)
        with simulator.invalidated_capture():
            assert_computes(compiled, rows)
    (line,) = said(capfd)
    assert "without a CUDA Graph" in line and "CAPTURE_INVALIDATED" in line


@pytest.mark.parametrize(("size", "warnings"), [(4, 0), (128, 1)])
def test_a_large_product_of_integers_is_warned_of(capfd, size, warnings):
    x = random(size, size, dtype=np.int32)
    check(lambda x: ops.matmul(x, x, False, False), [x], x @ x)
    assert sum("no algorithm for its type" in line for line in said(capfd)) == warnings
