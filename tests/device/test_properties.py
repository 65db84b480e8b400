"""Each property's effect, and the ways in which its value may be given."""

import re

import numpy as np
import openvino as ov
import openvino.properties as props
import openvino.properties.hint as hints
import pytest

from openvino_nvidia.properties import (
    kernels,
    number_of_cuda_graphs,
    operation_benchmark,
    use_cuda_graph,
)
from simulator import control
from support import (
    BF16,
    F16,
    LIBRARY,
    STRICT,
    compile_on_gpu,
    core,
    has_tensor_cores,
    random,
    relative_error,
    steps,
)
from support.device import CHECKOUT, assert_computes, expected, network, used_by

THROUGHPUT = hints.PerformanceMode.THROUGHPUT
ACCURACY = hints.ExecutionMode.ACCURACY


@pytest.mark.parametrize(
    ("name", "default", "wanted", "spellings"),
    [
        (use_cuda_graph, True, False, [False, "NO", "false", 0]),
        (operation_benchmark, True, False, [False, "NO", "False", 0]),
        (kernels, "AUTO", "OWN", ["OWN", "own"]),
        ("PERF_COUNT", False, True, [True, "YES", 1]),
        ("NUM_STREAMS", 1, 3, [props.streams.Num(3), "3", 3]),
        ("PERFORMANCE_HINT_NUM_REQUESTS", 0, 2, ["2", 2]),
        ("PERFORMANCE_HINT", hints.PerformanceMode.LATENCY, THROUGHPUT, [THROUGHPUT, "THROUGHPUT"]),
        ("EXECUTION_MODE_HINT", hints.ExecutionMode.PERFORMANCE, ACCURACY, [ACCURACY, "ACCURACY"]),
        ("INFERENCE_PRECISION_HINT", ov.Type.f32, ov.Type.f16, [ov.Type.f16, "f16"]),
    ],
)
def test_a_value_may_be_typed_or_text_or_an_integer(name, default, wanted, spellings):
    for value in spellings:
        own = ov.Core()
        assert own.get_property("NVIDIA", name) == default
        own.set_property("NVIDIA", {name: value})
        assert own.get_property("NVIDIA", name) == wanted
    compiled = compile_on_gpu(network(), {name: value})
    # Python gives a compiled model's modes as text.
    assert compiled.get_property(name) in (wanted, value)


def test_compile_model_overrides_the_devices_setting_and_leaves_it():
    own = ov.Core()
    own.set_property("NVIDIA", use_cuda_graph(False))
    assert not own.compile_model(network(), "NVIDIA").get_property(use_cuda_graph)
    assert own.compile_model(network(), "NVIDIA", {use_cuda_graph: 1}).get_property(use_cuda_graph)
    assert not own.get_property("NVIDIA", use_cuda_graph)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        (use_cuda_graph, "maybe"),
        (operation_benchmark, 2),
        ("NUM_STREAMS", 65),
        ("NUM_STREAMS", "2 streams"),
        ("NUM_STREAMS", 1.5),
        ("PERFORMANCE_HINT_NUM_REQUESTS", -1),
        ("EXECUTION_MODE_HINT", "FAST"),
        ("PERFORMANCE_HINT", "FAST"),
        ("INFERENCE_PRECISION_HINT", ov.Type.i8),
        ("DEVICE_ID", "first"),
    ],
)
def test_a_bad_value_is_refused_with_the_good_ones(name, value):
    with pytest.raises(RuntimeError, match=f"{name} cannot be '.*' on NVIDIA. It takes"):
        compile_on_gpu(network(), {name: value})


@pytest.mark.parametrize("name", ["NVIDIA_USE_CUDA_GRAPHS", number_of_cuda_graphs])
def test_a_bad_name_is_refused_and_changes_nothing(name):
    own = ov.Core()
    assert own.get_property("NVIDIA", "NUM_STREAMS") == 1
    for attempt in (
        lambda: own.set_property("NVIDIA", {name: 1, "NUM_STREAMS": 2}),
        lambda: own.compile_model(network(), "NVIDIA", {name: 1}),
        lambda: own.get_property("NVIDIA", name),
    ):
        with pytest.raises(RuntimeError, match=f"property {name} .*NVIDIA_USE_CUDA_GRAPH,"):
            attempt()
    assert own.get_property("NVIDIA", "NUM_STREAMS") == 1


def test_a_compiled_model_cannot_be_changed():
    with pytest.raises(RuntimeError, match="NUM_STREAMS cannot be set on a compiled model"):
        compile_on_gpu(network()).set_property({"NUM_STREAMS": 2})


def test_settings_of_the_whole_core_do_not_stop_the_device():
    own = ov.Core()
    own.set_property({"CACHE_MODE": props.CacheMode.OPTIMIZE_SPEED, "ENABLE_MMAP": False})
    assert_computes(own.compile_model(network(), "NVIDIA"))


def test_every_listed_property_can_be_read_and_is_documented():
    page = (CHECKOUT / "docs" / "properties.md").read_text()
    readers = (
        lambda name: core().get_property("NVIDIA", name),
        compile_on_gpu(network()).get_property,
    )
    for read in readers:
        for name in read("SUPPORTED_PROPERTIES"):
            assert read(name) is not None
            assert f"`{name}`" in page


def test_python_and_cpp_name_the_same_properties():
    from openvino_nvidia import properties

    header = (CHECKOUT / "nvidia_plugin/include/nvidia/properties.hpp").read_text()
    in_python = {name: getattr(properties, name) for name in properties.__all__}
    assert dict(re.findall(r'(\w+)\{\s*"(\w+)"\}', header)) == in_python


@pytest.mark.parametrize(
    ("config", "streams"),
    [
        ({}, 1),
        ({"PERFORMANCE_HINT": "THROUGHPUT"}, 4),
        ({"PERFORMANCE_HINT": "THROUGHPUT", "PERFORMANCE_HINT_NUM_REQUESTS": 2}, 2),
        ({"PERFORMANCE_HINT": "THROUGHPUT", "NUM_STREAMS": props.streams.Num.AUTO}, 4),
        ({"PERFORMANCE_HINT": "LATENCY", "NUM_STREAMS": 6}, 6),
    ],
)
def test_the_hints_choose_the_number_of_streams(config, streams):
    compiled = compile_on_gpu(network(), config)
    assert compiled.get_property("NUM_STREAMS") == streams
    assert compiled.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS") == streams


@pytest.mark.parametrize("graphs", [False, True])
def test_use_cuda_graph_decides_how_work_is_launched(meter, graphs):
    compiled = compile_on_gpu(network(-1), LIBRARY | {use_cuda_graph: graphs})
    assert compiled.get_property(number_of_cuda_graphs) == 0
    for rows in (3, 3, 2, 2):
        assert_computes(compiled, rows)
    assert compiled.get_property(number_of_cuda_graphs) == 2 * graphs
    used = used_by(meter, lambda: assert_computes(compiled))
    launches = used.graph_launches, used.kernel_launches, used.library_calls
    assert launches == ((1, 0, 0) if graphs else (0, 1, 1))


@pytest.mark.parametrize(
    ("config", "precision", "least", "most"),
    [
        (STRICT, "f32", 0, 1e-6),
        ({}, "f32", 1e-5, 1e-3),
        (F16, "f16", 1e-5, 3e-3),
        (BF16, "bf16", 1e-3, 3e-2),
    ],
)
def test_the_precision_settings_change_the_arithmetic(config, precision, least, most):
    # Wide enough for TF32.
    x, weights = random(2, 32), random(32, 32) / 6
    compiled = compile_on_gpu(network(2, weights), config)
    # A real library may use more precision than it is allowed to drop to.
    least *= control.is_active() and has_tensor_cores()
    assert least <= relative_error(compiled(x)[0], expected(x, weights)) < most
    products = [step for step in steps(compiled) if step["layerType"] == "MatMul"]
    assert [step["runtimePrecision"] for step in products] == [precision]
    assert compiled(x)[0].dtype == np.float32
