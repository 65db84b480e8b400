"""What the device tells about a model: its support, its steps and their times."""

import numpy as np
import openvino as ov
import openvino.opset16 as ops
import pytest

from support import LIBRARY, STRICT, build, compile_on_gpu, core, random, steps
from support.device import (
    CHECKOUT,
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


def error_for(model):
    with pytest.raises(RuntimeError) as error:
        compile_on_gpu(model)
    assert str(CHECKOUT) not in str(error.value)
    return str(error.value).partition("Compiling failed on NVIDIA: ")[2].strip().splitlines()


class Homemade(ov.Op):
    """An operation that no device knows."""

    def __init__(self, inputs):
        super().__init__(self, inputs)

    def validate_and_infer_types(self):
        self.set_output_type(0, ov.Type.f32, self.get_input_partial_shape(0))

    def clone_with_new_inputs(self, inputs):
        return type(self)(inputs)

    def visit_attributes(self, visitor):
        return True


class Impostor(Homemade):
    """Its lowering looks for an attribute that it lacks."""

    kind = ov.DiscreteTypeInfo("Elu", "opset1")

    def get_type_info(self):
        return self.kind


def test_hetero_is_not_advised_where_the_cpu_cannot_help():
    heading, entry = error_for(build(lambda x: Homemade([x.output(0)]), random(3)))
    assert heading == "NVIDIA cannot run these operations of the model:"
    assert entry.startswith("  Homemade (")


def test_a_fault_of_the_plugin_is_called_one():
    heading, entry = error_for(build(lambda x: Impostor([x.output(0)]), random(3)))[:2]
    assert heading == "NVIDIA should run these operations of the model, and failed to:"
    assert "a fault in the plugin" in entry and entry.endswith("Please report it")


def test_an_invalid_operation_is_called_one():
    model = build(
        lambda x, order: ops.transpose(x, order, name="turn"), random(2, 3), np.int64([0, 1])
    )
    with pytest.raises(RuntimeError) as error:
        compile_on_gpu(model)([random(2, 3), [1, 1]])
    assert (
        str(error.value)
        .strip()
        .endswith(
            "These operations of the model are invalid:\n"
            "  Transpose (opset1) 'turn': the order is not a permutation of 2 axes"
        )
    )


def test_compiling_leaves_the_users_model_as_it_was():
    model = network()
    before = [str(node) for node in model.get_ordered_ops()]
    compile_on_gpu(model).export_model()
    assert [str(node) for node in model.get_ordered_ops()] == before


def test_the_runtime_model_has_a_node_for_each_launch(meter):
    compiled = compile_on_gpu(network(), {**STRICT, **LIBRARY, "NVIDIA_USE_CUDA_GRAPH": False})
    used = used_by(meter, lambda: assert_computes(compiled))
    product, kernel = steps(compiled)
    assert (used.library_calls, used.kernel_launches) == (1, 1)
    assert (product["layerType"], product["originalLayersNames"]) == ("MatMul", "product")
    assert kernel["originalLayersNames"] == "sine,scores"
    assert "cublaslt" in product["primitiveType"].lower()
    assert kernel["primitiveType"] not in ("", product["primitiveType"])
    assert (kernel["runtimePrecision"], kernel["execTimeMcs"]) == ("f32", "not_executed")


def test_the_runtime_model_can_be_saved(tmp_path):
    ov.serialize(compile_on_gpu(network(-1), LIBRARY).get_runtime_model(), tmp_path / "steps.xml")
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


def test_without_profiling_nothing_is_timed(meter):
    request = compile_on_gpu(network()).create_infer_request()
    assert used_by(meter, lambda: assert_computes(request.infer)).event_records == 0
    assert request.profiling_info == []
