"""Makes operations of a chosen opset, and runs those that only OpenVINO defines on its CPU too."""

import numpy as np
import openvino as ov
import openvino.opset16 as ops
from openvino.utils.node_factory import NodeFactory

from support import build, check, core


def node(name, opset, *inputs, **attributes):
    """Inputs that are not nodes become constants."""
    arguments = [
        x if isinstance(x, ov.Node | ov.Output) else ops.constant(np.asarray(x)) for x in inputs
    ]
    return NodeFactory(f"opset{opset}").create(name, arguments, attributes)


def on_cpu(function, arrays):
    model = build(function, *arrays)
    compiled = core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return compiled(list(arrays)).to_tuple()


def check_against_cpu(function, arrays, **options):
    """Returns the results, so that a test can show that they are not trivial."""
    expected = on_cpu(function, arrays)
    check(function, arrays, expected, **options)
    return expected
