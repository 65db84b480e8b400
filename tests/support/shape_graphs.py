"""Random graphs that compute with their dynamic shapes, and inputs with extents down to 0.

A graph is a list of steps: an operation, its operands and its settings.
"""

import random

import numpy as np
import openvino as ov
import openvino.opset14 as ops

from .shape_operations import OPERATIONS, need

THEMES = [
    "",
    "",
    "convolution concat affine unary binary",
    "linear affine unary binary reshape transpose",
    "reduce normalise binary transpose",
    "attention cut concat transpose broadcast",
]


def add_node(nodes, step):
    name, operands, settings = step
    nodes.append(OPERATIONS[name].graph(*(nodes[k] for k in operands), *settings).output(0))


def next_array(arrays, step):
    """The step's value, or None where it has none for these shapes."""
    name, operands, settings = step
    try:
        need(all(arrays[k] is not None for k in operands))
        value = np.asarray(OPERATIONS[name].array(*(arrays[k] for k in operands), *settings))
        need(value.size < 12000 and 0 < value.ndim <= 5 and np.all(np.abs(value) < 60))
        return value
    except (ValueError, IndexError):
        return None


def inputs_for(shapes):
    random_numbers = np.random.default_rng(0)
    return [random_numbers.standard_normal(s).astype(np.float16).astype(np.float64) for s in shapes]


def parameters_for(declared):
    return [ops.parameter(ov.PartialShape(list(s)), np.float32).output(0) for s in declared]


def draw_graph(seed):
    """Returns declared shapes, the shapes of each inference, the steps and the outputs."""
    r = random.Random(seed)
    base = r.choices([1, 2, 3, 4, 4, 5, 8, 8, 16], k=r.choice([1, 2, 3, 3, 4, 4, 4]))
    # One long axis, so that kernels work in vectors and in rows of several warps.
    base[r.choice([-1, r.randrange(len(base))])] = r.choice([2, 4, 8, 8, 16, 24, 33, 64, 130, 520])
    while np.prod(base) > 2500:
        base[r.randrange(len(base))] = r.choice([1, 2, 3])
    varies = [r.random() < (0.25 if k in (1, len(base) - 1) else 0.7) for k in range(len(base))]

    def vary(sizes, shape):
        return [r.choice([*sizes, n]) if v else n for n, v in zip(shape, varies, strict=True)]

    runs = [[base, base]]
    for sizes in ([2, 3, 6, 7, 9], [1, 1, 4], [1] * 9, [0, 0, 3], [1, 2, 17, 40]):
        runs.append([vary(sizes, base)] * 2)
    for _ in range(2):
        runs.append(r.sample([base, vary([1, 1, 0, 5], base)], 2))
    bound = r.choice([-1, -1, -1, (1, -1)])
    declared = [[bound if v else n for n, v in zip(base, varies, strict=True)]] * 2
    runs = [
        run for run in runs if (bound == -1 or all(map(all, run))) and max(map(np.prod, run)) < 6000
    ]
    nodes, steps, arrays = parameters_for(declared), [], [inputs_for(run) for run in runs]
    # Each graph draws on a few kinds only, so that the patterns which get fused turn up often.
    theme = [OPERATIONS[name] for name in r.choice(THEMES).split()]
    length, kinds = (
        r.randint(4, 20),
        [OPERATIONS["binary"], *theme, *r.sample(list(OPERATIONS.values()), r.randint(2, 7))],
    )
    for _ in range(400):
        if len(steps) == length:
            break
        kind = r.choices(kinds, [k.weight for k in kinds])[0]
        operands = [
            len(nodes) - 1 if k == 0 and r.random() < 0.6 else r.randrange(len(nodes))
            for k in range(kind.operands)
        ]
        shapes = [
            [d.get_length() if d.is_static else -1 for d in nodes[k].get_partial_shape()]
            for k in operands
        ]
        try:
            step = kind.__name__, operands, kind.draw(r, *shapes)
            values = [next_array(known, step) for known in arrays]
            need(values[0] is not None and (values[0].size or r.random() < 0.1))
            need(
                sum(v is None and k[-1] is not None for v, k in zip(values, arrays, strict=True))
                <= r.choice([0, 0, 1, 2])
            )
            add_node(nodes, step)
        except (ValueError, IndexError, RuntimeError):
            continue
        steps.append(step)
        arrays = [
            [*known, v if known[-1] is not None else None]
            for known, v in zip(arrays, values, strict=True)
        ]
    read = {k for _, operands, _ in steps for k in operands}
    return (
        declared,
        runs,
        steps,
        [k for k in range(2, len(nodes)) if k not in read or r.random() < 0.1],
    )


def shape_graph(seed):
    """Gives a model, and for each inference its inputs, its results and the largest number."""
    declared, runs, steps, outputs = draw_graph(seed)
    nodes, cases = parameters_for(declared), []
    for step in steps:
        add_node(nodes, step)
    for run in runs + runs[:1] * 2:
        arrays = inputs_for(run)
        for step in steps:
            arrays.append(next_array(arrays, step))
        if all(array is not None for array in arrays):
            largest = max(np.abs(array).max(initial=1) for array in arrays)
            cases.append(([*map(np.float32, arrays[:2])], [arrays[k] for k in outputs], largest))
    return ov.Model([nodes[k] for k in outputs], [p.get_node() for p in nodes[:2]]), cases
