"""Builds If and Loop nodes from Python functions."""

import numpy as np
import openvino as ov
import openvino.opset16 as ops


def body(function, *shapes):
    parameters = [ops.parameter(shape, dtype) for shape, dtype in shapes]
    return ov.Model([ops.result(y) for y in function(*parameters)], parameters)


def branch(condition, x, then_function, else_function):
    node = ops.if_op(condition)
    node.set_arguments([condition.output(0)])
    bodies = [
        body(f, (x.get_output_partial_shape(0), np.float32)) for f in (then_function, else_function)
    ]
    node.set_then_body(bodies[0])
    node.set_else_body(bodies[1])
    node.set_input(x.output(0), *(b.get_parameters()[0] for b in bodies))
    return node.set_output(*(b.get_results()[0] for b in bodies))


def loop(trips, model, carried, invariant=(), stacked=()):
    """The body takes the iteration, `carried` and `invariant`. It gives the condition first."""
    node = ops.loop(trips, ops.constant(True))
    node.set_function(model)
    node.set_special_body_ports([0, 0])
    parameters, results = model.get_parameters(), model.get_results()
    for k, x in enumerate(carried, 1):
        node.set_merged_input(parameters[k], x.output(0), results[k].output(0))
    for k, x in enumerate(invariant, 1 + len(carried)):
        node.set_invariant_input(parameters[k], x.output(0))
    outputs = [node.get_iter_value(results[k].output(0), -1) for k in range(1, 1 + len(carried))]
    outputs += [node.get_concatenated_slices(results[k].output(0), 0, 1, 1, -1, 0) for k in stacked]
    node.validate_and_infer_types()
    return outputs
