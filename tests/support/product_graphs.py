"""Seeded graphs of products on constant weights, with what our kernels may take in around them."""

import numpy as np
import openvino as ov
import openvino.opset16 as ops

from . import real

WIDTHS = [3, 8, 16, 24, 32, 40, 64, 96]
END = 2**30


class _Writer:
    """Each method makes a value from another, or gives None. Only the first axis may be dynamic."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.values = []

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def weights(self, *shape):
        return np.float32(self.random.standard_normal(shape) / np.prod(shape[1:]) ** 0.5)

    def linear(self, x, dims):
        width = self.pick([*WIDTHS, dims[-1]])
        product = ops.matmul(x, self.weights(width, dims[-1]), False, True)
        return product + self.weights(width) if self.pick([False, True]) else product

    def convolution(self, x, dims):
        if len(dims) != 3:
            return None
        window, stride = self.pick([1, 1, 3]), self.pick([1, 1, 2])
        groups = self.pick([1, 1, dims[-1]])
        filters = self.weights(
            self.pick(WIDTHS) if groups == 1 else groups, dims[-1] // groups, window, window
        )
        first = ops.transpose(x, [0, 3, 1, 2])
        pads = [window // 2] * 2
        grouped = filters.reshape(groups, -1, *filters.shape[1:])
        return ops.transpose(
            ops.group_convolution(first, grouped, [stride] * 2, pads, pads, [1, 1]), [0, 2, 3, 1]
        )

    def norm(self, x, dims):
        return ops.mvn(x, [-1], True, 1e-1, "inside_sqrt") * self.weights(dims[-1])

    def softmax(self, x, _):
        return ops.softmax(x, -1)

    def activation(self, x, _):
        return self.pick([ops.relu, ops.swish, ops.tanh, ops.sigmoid])(x)

    def gate(self, x, dims):
        if dims[-1] % 2 == 0:
            low, high = ops.split(x, -1, 2).outputs()
            return ops.multiply(ops.swish(low), high)

    def rotate(self, x, dims):
        if dims[-1] % 2 == 0:
            low, high = ops.split(x, -1, 2).outputs()
            return x * real(0.8) + ops.concat([ops.negative(high), low], -1) * real(0.6)

    def heads(self, x, dims):
        if len(dims) < 3 and dims[-1] % 2 == 0:
            return ops.reshape(x, [0, *dims[:-1], 2, dims[-1] // 2], True)

    def flatten(self, x, dims):
        if len(dims) > 1 and dims[-1] * dims[-2] < 300:
            return ops.reshape(x, [0, *dims[:-2], dims[-1] * dims[-2]], True)

    def transpose(self, x, dims):
        return ops.transpose(x, [0, *self.random.permutation(len(dims)) + 1])

    def slice(self, x, dims):
        axis = self.random.integers(len(dims))
        start = min(self.pick([0, 1, dims[axis] // 2]), dims[axis] - 1)
        return ops.slice(
            x,
            [start],
            [self.pick([END, start + dims[axis] // 2 + 1])],
            [self.pick([1, 1, 2])],
            [axis + 1],
        )

    def roll(self, x, dims):
        return ops.roll(x, [self.pick([1, 4])], [self.random.integers(len(dims)) + 1])

    def shift(self, x, dims):
        pads = np.zeros(len(dims) + 1, np.int64)
        pads[self.random.integers(len(dims)) + 1] = 1
        return ops.pad(x, pads, pads * self.pick([-1, 0, 1]), "constant")

    def combine(self, x, dims):
        other = self.pick([v for v in self.values if _dims(v) == dims])
        return self.pick([ops.add, ops.add, ops.maximum])(x, other)

    def concat(self, x, dims):
        return ops.concat(
            [self.pick([v for v in self.values if _dims(v)[:-1] == dims[:-1]]), x], -1
        )


def _dims(node):
    return [extent.get_length() for extent in list(node.output(0).partial_shape)[1:]]


def product_graph(seed, dynamic):
    """The model, and inputs for it."""
    writer = _Writer(seed)
    dims = [*writer.pick([[], [1], [5], [20], [4, 4], [3, 7]]), writer.pick(WIDTHS)]
    batches = [1, 3] if dynamic else [writer.pick([1, 1, 2])]
    x = ops.parameter([-1 if dynamic else batches[0], *dims], np.float32)
    writer.values.append(x)
    others = [name for name in vars(_Writer) if name[0] != "_" and name not in ("pick", "weights")]
    names = others + ["linear"] * 5 + ["convolution", "activation", "combine", "norm"] * 2
    while len(writer.values) < 10:
        source = writer.pick([writer.values[-1]] * 12 + writer.values)
        if (made := getattr(writer, writer.pick(names))(source, _dims(source))) is not None:
            writer.values.append(made)
    ends = [
        v
        for v in writer.values[1:]
        if not v.output(0).get_target_inputs() or writer.random.random() < 0.1
    ]
    inputs = [np.float32(writer.random.standard_normal((batch, *dims))) for batch in batches]
    return ov.Model(ends, [x]), inputs
