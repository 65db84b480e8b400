"""Stateful models: an accumulator, and a small decoder with a NumPy twin."""

import numpy as np
import openvino as ov
import openvino.opset16 as ops
from openvino.op.util import Variable, VariableInfo

from . import assert_close, random

HEADS, FEATURES = 2, 16


def variable(name, shape):
    info = VariableInfo()
    info.variable_id, info.data_type, info.data_shape = name, ov.Type.f32, ov.PartialShape(shape)
    return Variable(info)


def accumulator(initial=None):
    x, total = ops.parameter([3], np.float32), variable("total", [3])
    read = ops.read_value(total) if initial is None else ops.read_value(initial, total)
    return ov.Model([ops.result(read + x)], [ops.assign(read + x, total)], [x])


def decoder(second_takes_all=True):
    """One attention over two caches. Without `second_takes_all`, they grow at different rates."""
    x = ops.parameter([-1, HEADS, -1, FEATURES], np.float32, name="x")
    mask = ops.parameter([-1, 1, 1, -1], np.float32, name="mask")
    order = ops.parameter([-1], np.int32, name="order")
    batch = ops.gather(ops.shape_of(x), np.int64([0]), 0)
    empty = ops.broadcast(np.float32(0), ops.concat([batch, np.int64([HEADS, 0, FEATURES])], 0))
    last = ops.slice(x, np.int64([-1]), np.int64([2**40]), np.int64([1]), np.int64([2]))
    caches, sinks = [], []
    for name, entries in [("keys", x), ("values", ops.tanh(x if second_takes_all else last))]:
        state = variable(name, [-1, HEADS, -1, FEATURES])
        caches.append(ops.concat([ops.gather(ops.read_value(empty, state), order, 0), entries], 2))
        sinks.append(ops.assign(caches[-1], state))
    if second_takes_all:
        results = [ops.scaled_dot_product_attention(x, *caches, mask)]
    else:
        results = [ops.reduce_sum(cache, 2) for cache in caches]
    return ov.Model([ops.result(y) for y in results], sinks, [x, mask, order])


class Conversation:
    """Feeds a request, and checks each step against NumPy."""

    def __init__(self, compiled, tolerance=1e-5):
        self.request, self.tolerance, self.keys = compiled.create_infer_request(), tolerance, None

    def inputs(self, tokens, order):
        past = 0 if self.keys is None else self.keys.shape[2]
        x = random(len(order), HEADS, tokens, FEATURES, seed=past)
        return [x, random(len(order), 1, 1, past + tokens), np.int32(order)]

    def step(self, tokens=1, order=(0,)):
        x, mask, order = inputs = self.inputs(tokens, order)
        self.keys = x if self.keys is None else np.concatenate([self.keys[order], x], 2)
        weights = np.exp(np.float64(x) @ self.keys.swapaxes(2, 3) / FEATURES**0.5 + mask)
        expected = weights / weights.sum(-1, keepdims=True) @ np.tanh(self.keys)
        assert_close(self.request.infer(inputs).to_tuple(), expected, self.tolerance)

    def states(self):
        return {state.name: state for state in self.request.query_state()}
