"""What the device tells about a model: its support, its steps and their times."""

import openvino as ov
import pytest

from support import STRICT, compile_on_gpu, core, random, steps
from support.device import (
    assert_computes,
    axes_from_input,
    network,
    used_by,
    with_unsupported_middle,
)


def test_query_model_names_every_node_of_a_supported_model():
    model = network(-1)
    names = [node.friendly_name for node in model.get_ops()]
    assert core().query_model(model, "NVIDIA") == dict.fromkeys(names, "NVIDIA.0")


def test_query_model_leaves_out_what_cannot_run_and_goes_on_after_it():
    supported = core().query_model(with_unsupported_middle(), "NVIDIA").keys()
    assert supported >= {"x", "product", "scores", "cosine"}
    assert not supported & {"text", "unpack", "pack"}


def test_one_error_lists_all_unsupported_operations():
    with pytest.raises(RuntimeError) as error:
        compile_on_gpu(with_unsupported_middle())
    message = str(error.value)
    for part in (
        "StringTensorUnpack",
        "'unpack'",
        "StringTensorPack",
        "'pack'",
        "HETERO:NVIDIA,CPU",
    ):
        assert part in message
    assert "cosine" not in message


def test_compiling_leaves_the_users_model_as_it_was():
    model = network()
    before = [str(node) for node in model.get_ordered_ops()]
    compile_on_gpu(model).export_model()
    assert [str(node) for node in model.get_ordered_ops()] == before


def test_the_runtime_model_has_a_node_for_each_launch(simulator):
    compiled = compile_on_gpu(network(), {**STRICT, "NVIDIA_USE_CUDA_GRAPH": False})
    used = used_by(simulator, lambda: assert_computes(compiled))
    product, kernel = steps(compiled)
    assert (used.library_calls, used.kernel_launches) == (1, 1)
    assert (product["layerType"], product["originalLayersNames"]) == ("MatMul", "product")
    assert kernel["originalLayersNames"] == "sine,scores"
    assert "cublaslt" in product["primitiveType"].lower()
    assert kernel["primitiveType"] not in ("", product["primitiveType"])
    assert (kernel["runtimePrecision"], kernel["execTimeMcs"]) == ("f32", "not_executed")


def test_the_runtime_model_can_be_saved(tmp_path):
    ov.serialize(compile_on_gpu(network(-1)).get_runtime_model(), tmp_path / "steps.xml")
    assert 'originalLayersNames="sine,scores"' in (tmp_path / "steps.xml").read_text()


def test_a_model_compiled_on_demand_has_steps_once_it_has_run():
    compiled = compile_on_gpu(axes_from_input())
    with pytest.raises(RuntimeError, match="has not run yet"):
        compiled.get_runtime_model()
    compiled([random(3, 4), [0]])
    assert [step["layerType"] for step in steps(compiled)] == ["Reduce"]


def test_profiling_times_each_step_under_its_layers_name():
    compiled = compile_on_gpu(network(), {"PERF_COUNT": True})
    request = compiled.create_infer_request()
    assert request.profiling_info == []
    assert_computes(request.infer)
    profile = request.profiling_info
    assert [(info.node_name, info.node_type) for info in profile] == [
        ("product", "MatMul"),
        ("scores", "Reduce"),
    ]
    for info, step in zip(profile, steps(compiled), strict=True):
        assert info.status == ov.ProfilingInfo.Status.EXECUTED
        assert info.exec_type == step["primitiveType"]
        assert info.real_time.microseconds == int(step["execTimeMcs"]) > 0


def test_without_profiling_nothing_is_timed(simulator):
    request = compile_on_gpu(network()).create_infer_request()
    assert used_by(simulator, lambda: assert_computes(request.infer)).event_records == 0
    assert request.profiling_info == []
