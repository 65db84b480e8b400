"""Random graphs of views, maps, reductions and products, each with its NumPy twin."""

import dataclasses
import random

import numpy as np
import openvino as ov
import openvino.opset16 as ops

# Large enough for tiles, peeled rows, and reductions that blocks share.
WIDE_SHAPES = [(2, 20_001), (17_000, 3), (197, 200), (2, 601, 40), (5, 64, 130), (2, 24, 25, 36)]


@dataclasses.dataclass
class Tensor:
    node: ov.Output
    values: list  # in float64, one for each set of inputs

    @property
    def rank(self):
        return self.values[0].ndim


def ints(*values):
    return ops.constant(np.int64(values))


def extents(node, start, stop):
    return ops.slice(ops.shape_of(node), ints(start), ints(stop), ints(1))


def softmax(x, axis):
    weights = np.exp(x - x.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


class Generator:
    """Each method proposes a step: its operands, its OpenVINO form and its NumPy form."""

    def __init__(self, seed, dynamic, wide):
        self.wide = wide
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        sizes = [1, 2, 3, 4, 5, 8, 16, 24, 40]
        shape = self.random.choices(sizes, k=self.random.randint(1, 4))
        while np.prod(shape) > 4000:
            shape[np.argmax(shape)] //= 2
        if wide:
            shape = list(self.random.choice(WIDE_SHAPES))
        varying = [dynamic and self.random.random() < 0.6 for _ in shape]
        shapes = [shape] + [
            [self.random.choice(sizes[:6]) if v else n for n, v in zip(shape, varying, strict=True)]
            for _ in range(2 * dynamic)
        ]
        declared = [-1 if v else n for n, v in zip(shape, varying, strict=True)]
        self.parameters = [ops.parameter(declared, np.float32) for _ in range(2)]
        self.tensors = [
            Tensor(parameter.output(0), [self.normal(s) for s in shapes])
            for parameter in self.parameters
        ]
        # In the last set, the second input has extents of 1 that broadcast.
        if dynamic:
            squashed = [1 if v and self.random.random() < 0.5 else n
                        for n, v in zip(shapes[-1], varying, strict=True)]  # fmt: skip
            self.tensors[1].values[-1] = self.normal(squashed)

    def normal(self, shape):
        return self.numbers.standard_normal(shape).astype(np.float32).astype(np.float64)

    def tensor(self):
        recent = self.random.random() < 0.6
        return self.tensors[-1] if recent else self.random.choice(self.tensors)

    def axis(self, x):
        return self.random.randrange(x.rank)

    def static_extent(self, x, axis):
        return x.node.get_partial_shape()[axis].get_length()

    def unary(self):
        pairs = [(ops.tanh, np.tanh), (ops.abs, np.abs), (ops.sin, np.sin),
                 (ops.relu, lambda x: np.maximum(x, 0)), (ops.negative, np.negative)]  # fmt: skip
        return [self.tensor()], *self.random.choice(pairs)

    def binary(self):
        pairs = [(ops.add, np.add), (ops.multiply, np.multiply), (ops.subtract, np.subtract),
                 (ops.maximum, np.maximum)]  # fmt: skip
        return [self.tensor(), self.random.choice(self.tensors)], *self.random.choice(pairs)

    def with_constant(self):
        x = self.tensor()
        axis = self.random.choice([x.rank - 1, self.axis(x)])
        c = self.normal([self.static_extent(x, axis)] + [1] * (x.rank - 1 - axis))
        ours, theirs = self.random.choice([(ops.add, np.add), (ops.multiply, np.multiply)])
        return [x], lambda x: ours(x, c.astype(np.float32)), lambda x: theirs(x, c)

    def transpose(self):
        x = self.tensor()
        order = self.random.sample(range(x.rank), x.rank)
        return [x], lambda x: ops.transpose(x, ints(*order)), lambda x: x.transpose(order)

    def regroup(self):
        """Merges two axes, and may split them again in another place."""
        x = self.tensor()
        axis, rank = self.axis(x), x.rank
        middle = self.random.choice([[-1], [2, -1], [-1, 4], [-1, 3], [1, -1]])

        def ours(x):
            shape = ops.concat([extents(x, 0, axis), ints(*middle), extents(x, axis + 2, rank)], 0)
            return ops.reshape(x, shape, False)

        return [x], ours, lambda x: x.reshape(*x.shape[:axis], *middle, *x.shape[axis + 2 :])

    def slice(self):
        x = self.tensor()
        axis, step = self.axis(x), self.random.choice([1, 1, 2, 3, -1, -2])
        start, stop = self.random.choice([0, 1, 4, 8, -4]), self.random.choice([-1, 4, 8, 99])
        start, stop = (start, stop) if step > 0 else (stop, self.random.choice([-99, 0]))
        return (
            [x],
            lambda x: ops.slice(x, ints(start), ints(stop), ints(step), ints(axis)),
            lambda x: x[(slice(None),) * axis + (slice(start, stop, step),)],
        )

    def concat(self):
        parts = [self.tensor() for _ in range(self.random.randint(2, 3))]
        axis = self.axis(parts[0])
        return parts, lambda *x: ops.concat(list(x), axis), lambda *x: np.concatenate(x, axis)

    def pad(self):
        x = self.tensor()
        before, after = (self.random.choices([0, 0, 1, 4], k=x.rank) for _ in range(2))
        mode = self.random.choice(["constant", "edge", "reflect", "symmetric"])
        return (
            [x],
            lambda x: ops.pad(x, ints(*before), ints(*after), mode),
            lambda x: np.pad(x, list(zip(before, after, strict=True)), mode),
        )

    def tile(self):
        x = self.tensor()
        repeats = self.random.choices([1, 1, 2], k=x.rank)
        return [x], lambda x: ops.tile(x, ints(*repeats)), lambda x: np.tile(x, repeats)

    def gather(self):
        x = self.tensor()
        axis = self.axis(x)
        least = min(value.shape[axis] for value in x.values)
        at = self.numbers.integers(-least, least, self.random.choice([(), (4,), (2, 3)]))
        return [x], lambda x: ops.gather(x, np.int64(at), axis), lambda x: np.take(x, at, axis)

    def reduce(self):
        x = self.tensor()
        axes = tuple(self.random.sample(range(x.rank), self.random.randint(1, min(2, x.rank))))
        keep = self.random.random() < 0.7
        pairs = [(ops.reduce_sum, np.sum), (ops.reduce_mean, np.mean), (ops.reduce_max, np.max)]
        ours, theirs = self.random.choice(pairs)
        return [x], lambda x: ours(x, ints(*axes), keep), lambda x: theirs(x, axes, keepdims=keep)

    def normalise(self):
        x = self.tensor()
        axis = self.random.choice([x.rank - 1, self.axis(x)])
        if self.random.random() < 0.5:
            return [x], lambda x: ops.softmax(x, axis), lambda x: softmax(x, axis)
        return (
            [x],
            lambda x: ops.mvn(x, ints(axis), True, 0.1, "inside_sqrt"),
            lambda x: (x - x.mean(axis, keepdims=True)) / np.sqrt(x.var(axis, keepdims=True) + 0.1),
        )

    def linear(self):
        x = self.tensor()
        inner = self.static_extent(x, x.rank - 1)
        w = np.float32(self.normal([inner, self.random.choice([1, 3, 8, 16])]) / inner**0.5)
        return [x], lambda x: ops.matmul(x, w, False, False), lambda x: x @ w

    def matmul(self):
        a, b = (self.random.random() < 0.5 for _ in range(2))

        def turned(x, flag):
            return x.swapaxes(-1, -2) if flag and x.ndim > 1 else x

        return (
            [self.tensor(), self.tensor()],
            lambda x, y: ops.matmul(x, y, a, b),
            lambda x, y: turned(x, a) @ turned(y, b),
        )

    def grow(self):
        """Adds a step, unless the one drawn does not suit the shapes."""
        kinds = [self.unary, self.binary, self.binary, self.with_constant, self.transpose,
                 self.regroup, self.slice, self.concat, self.pad, self.tile, self.gather,
                 self.reduce, self.normalise, self.linear, self.matmul]  # fmt: skip
        if self.wide:
            kinds[-2:] = [self.transpose, self.reduce, self.normalise] * 2
        most = 90_000 if self.wide else 20_000
        try:
            operands, ours, theirs = self.random.choice(kinds)()
            values = [
                np.asarray(theirs(*xs)) for xs in zip(*(x.values for x in operands), strict=True)
            ]
            if all(0 < v.size < most and 0 < v.ndim <= 5 and np.abs(v).max() < 100 for v in values):
                self.tensors.append(Tensor(ours(*(x.node for x in operands)).output(0), values))
        except (ValueError, IndexError, RuntimeError):
            pass


def random_graph(seed, dynamic, wide=False):
    """Returns a model, and pairs of inputs and expected outputs."""
    generator = Generator(seed, dynamic, wide)
    while len(generator.tensors) < (10 if wide else 16):
        generator.grow()
    inputs, made = generator.tensors[:2], generator.tensors[2:]
    unused = [x for x in made if not x.node.get_target_inputs()]
    outputs = [*unused, generator.random.choice(made)]
    cases = [
        ([np.float32(x.values[k]) for x in inputs], [x.values[k] for x in outputs])
        for k in range(len(inputs[0].values))
    ]
    return ov.Model([x.node for x in outputs], generator.parameters), cases
