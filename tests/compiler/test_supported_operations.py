"""The list of operations, `query_model` and `compile_model` agree."""

from pathlib import Path

import numpy as np
import openvino as ov
import openvino.opset16 as ops
import pytest

from support import build, compile_on_gpu, core, opset_page, random


def test_the_page_is_current():
    written = (Path(__file__).parents[2] / "docs" / "cuda_opset.md").read_text("utf-8")
    assert written == opset_page.page(), f"run: {opset_page.COMMAND}"


def declined(model):
    taken = core().query_model(model, "NVIDIA")
    return {op.get_type_name() for op in model.get_ops() if op.friendly_name not in taken}


def refusal(model):
    try:
        compile_on_gpu(model)
    except RuntimeError as error:
        return str(error)
    return None


def through_three_bits(x):
    return ops.convert(ops.convert(x, ov.Type.u3), "f32")


def in_a_branch(body):
    def function(x):
        node = ops.if_op(ops.constant(True))
        branches = [build(branch, random(32)) for branch in (body, ops.relu)]
        node.set_then_body(branches[0])
        node.set_else_body(branches[1])
        node.set_input(x.output(0), *(branch.get_parameters()[0] for branch in branches))
        return node.set_output(*(branch.get_results()[0] for branch in branches))

    return function


def as_text(x):
    ends = ops.convert(x, "i32")
    return ops.string_tensor_pack(ends, ends, ops.constant(np.zeros(4, np.uint8)))


def over_computed_axes(x):
    return ops.reduce_sum(x, ops.convert(ops.reduce_min(x, [0], True), "i32"), True)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    ("function", "culprit"),
    [
        (ops.tanh, None),
        (in_a_branch(ops.tanh), None),
        (through_three_bits, "Convert"),
        (in_a_branch(through_three_bits), "If"),
        (as_text, "StringTensorPack"),
        (over_computed_axes, "ReduceSum"),
    ],
)
def test_query_declines_what_compiling_refuses(function, culprit, dynamic):
    model = build(lambda x: function(ops.abs(x)), random(32), dynamic=dynamic)
    if culprit is None:
        assert (declined(model), refusal(model)) == (set(), None)
    else:
        assert culprit in declined(model) and "Abs" not in declined(model)
        assert culprit in refusal(model)


@pytest.mark.large
def test_they_agree_on_onnxs_cases():
    from onnx.backend.test.case.node import collect_testcases

    verdicts = {}
    for case in collect_testcases(None):
        try:
            model = core().read_model(case.model.SerializeToString())
        except RuntimeError:
            continue
        verdicts[case.name] = declined(model), refusal(model)
    assert len(verdicts) > 1500
    assert {name: v for name, v in verdicts.items() if bool(v[0]) != bool(v[1])} == {}
