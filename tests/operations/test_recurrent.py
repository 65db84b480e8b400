"""Recurrent cells and sequences against their equations in float64, and against PyTorch."""

import numpy as np
import openvino as ov
import pytest
import torch

from support import (
    F16,
    STRICT,
    assert_close,
    check,
    compile_on_gpu,
    core,
    implementations,
    random,
    step_counts,
)
from support.nodes import node

FUNCTIONS = {
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
}
KINDS = {
    "RNN": (1, {"activations": ["tanh"]}),
    "GRU": (3, {"activations": ["sigmoid", "tanh"], "linear_before_reset": False}),
    "GRU linear": (3, {"activations": ["sigmoid", "tanh"], "linear_before_reset": True}),
    "LSTM": (4, {"activations": ["sigmoid", "tanh", "tanh"]}),
}


def step(x, h, c, w, r, b, activations, clip=0.0, linear_before_reset=False):
    f, g, last = (FUNCTIONS[name] for name in (activations * 3)[:3])
    n, limit = h.shape[-1], clip or np.inf
    direct = x @ np.float64(w.T) + b[: len(w)]
    gates = np.split(np.clip(direct + h @ r.T, -limit, limit), len(w) // n, -1)
    if len(gates) == 1:
        return f(gates[0]), c
    if len(gates) == 4:
        c = f(gates[0]) * c + f(gates[1]) * g(gates[2])
        return f(gates[3]) * last(c), c
    keep, reset = f(gates[0]), f(gates[1])
    recurrent = (
        reset * (h @ r[2 * n :].T + b[3 * n :]) if linear_before_reset else reset * h @ r[2 * n :].T
    )
    return (1 - keep) * g(np.clip(direct[..., 2 * n :] + recurrent, -limit, limit)) + keep * h, c


def parameters(kind, hidden, *leading):
    gates, options = KINDS[kind]
    biases = gates + options.get("linear_before_reset", 0)
    weights = [random(*leading, gates * hidden, n, seed=n) / n**0.5 for n in (3, hidden)]
    return [*map(np.float32, weights), random(*leading, biases * hidden)]


def check_sequence(kind, hidden, direction, lengths, steps, dynamic=False, **changes):
    options, batch, directions = (
        KINDS[kind][1] | changes,
        len(lengths),
        1 + (direction == "bidirectional"),
    )
    x, weights = random(batch, steps, 3), parameters(kind, hidden, directions)
    states = [random(batch, directions, hidden, seed=k) for k in range(1 + (kind == "LSTM"))]
    y, h, c = (
        np.zeros((batch, directions, steps, hidden)),
        np.float64(states[0]),
        np.float64(states[-1]),
    )
    for n, d in np.ndindex(batch, directions):
        for t in range(np.clip(lengths[n], 0, steps))[:: -1 if d or direction == "reverse" else 1]:
            h[n, d], c[n, d] = step(x[n, t], h[n, d], c[n, d], *(w[d] for w in weights), **options)
            y[n, d, t] = h[n, d]
    return check(
        lambda *given: node(
            kind.split()[0] + "Sequence",
            5,
            *given,
            *weights,
            hidden_size=hidden,
            direction=direction,
            **options,
        ),
        [x, *states, np.int32(lengths)],
        [y, h, c][: 1 + len(states)],
        dynamic=dynamic,
    )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("direction", "dynamic"), [("forward", False), ("reverse", True), ("bidirectional", False)]
)
def test_sequences_of_unequal_length(kind, direction, dynamic):
    check_sequence(kind, 5, direction, [4, 2, 0, 9, -1], 4, dynamic)


@pytest.mark.parametrize("kind", KINDS)
def test_a_state_that_spans_blocks(kind):
    check_sequence(kind, 131, "bidirectional", [3, 1, 2, 0, 3], 3)


@pytest.mark.parametrize(("hidden", "launches"), [(64, 1), (128, 1), (256, 1), (520, 3)])
def test_weights_that_fit_shared_memory_are_read_once_in_one_launch(simulator, hidden, launches):
    if hidden > 64 and core().get_property("NVIDIA", "DEVICE_ARCHITECTURE") != "NVIDIA: sm_90":
        pytest.skip("needs the clusters and the shared memory of an H100")
    compiled = check_sequence("LSTM", hidden, "forward", [3], 3)
    with simulator.profiled() as profiles:
        compiled(
            [np.ones(port.shape, port.element_type.to_dtype()) * 3 for port in compiled.inputs]
        )
    weights = 4 * hidden * hidden * 4
    recurrent = [profile for profile in profiles if profile.least_bytes >= weights]
    assert len(recurrent) == launches
    assert all(p.requested_bytes < 1.8 * weights and not p.bank_conflicts for p in recurrent)


@pytest.mark.parametrize("kind", KINDS)
def test_clip_and_other_activations(kind):
    activations = ["relu", "sigmoid", "relu"][: len(KINDS[kind][1]["activations"])]
    check_sequence(kind, 4, "forward", [3], 3, clip=0.6, activations=activations)


def test_an_empty_sequence_keeps_its_state():
    check_sequence("LSTM", 4, "forward", [0, 0], 0, dynamic=True)


@pytest.mark.parametrize("kind", KINDS)
def test_cells(kind):
    weights, options = parameters(kind, 6), KINDS[kind][1]
    arrays = [random(2, 3), random(2, 6), random(2, 6, seed=1)]
    states = 1 + (kind == "LSTM")
    check(
        lambda *given: node(
            kind.split()[0] + "Cell", 4, *given, *weights, hidden_size=6, **options
        ),
        arrays[: 1 + states],
        step(*arrays, *weights, **options)[:states],
        dynamic=[0],
    )


@pytest.mark.parametrize("coupled", [False, True])
def test_the_first_lstm_cell_has_peepholes_and_an_order_of_gates(coupled):
    (w, r, b), p = parameters("LSTM", 6), random(3, 6, seed=2)
    x, h, c = random(2, 3), random(2, 6), random(2, 6, seed=1)
    i, o, f, new = np.split(x @ np.float64(w.T) + h @ r.T + b, 4, 1)
    sigmoid = FUNCTIONS["sigmoid"]
    forget = sigmoid(f + p[2] * c)
    cell = forget * c + (1 - forget if coupled else sigmoid(i + p[0] * c)) * np.tanh(new)
    options = {"hidden_size": 6, "weights_format": "iofc", "input_forget": coupled}
    check(
        lambda *given: node(
            "LSTMCell", 1, *given, w, r, b, p.ravel(), **options, **KINDS["LSTM"][1]
        ),
        [x, h, c],
        [sigmoid(o + p[1] * cell) * np.tanh(cell), cell],
    )


def test_a_sequence_is_one_matmul_and_one_launch_for_all_steps(meter):
    launches = []
    for steps in (2, 9):
        compiled = check_sequence("LSTM", 8, "bidirectional", [steps], steps)
        before = meter.counters()
        compiled([np.ones(port.shape, port.element_type.to_dtype()) for port in compiled.inputs])
        used = meter.counters() - before
        launches.append(
            used.graph_kernels + sum("cublaslt" in name for name in implementations(compiled))
        )
        assert step_counts(compiled)["MatMul"] == 1
    assert launches[0] == launches[1]


@pytest.mark.parametrize(
    ("layer", "config", "tolerance"), [(torch.nn.LSTM, F16, 3e-3), (torch.nn.GRU, STRICT, 1e-5)]
)
def test_a_module_of_pytorch_at_any_length(layer, config, tolerance):
    torch.manual_seed(0)
    module = layer(6, 8, num_layers=2, bidirectional=True).eval().requires_grad_(False)
    model = ov.convert_model(module, example_input=torch.zeros(3, 2, 6), input=[[-1, -1, 6]])
    compiled = compile_on_gpu(model, config)
    for shape in [(5, 2, 6), (11, 1, 6)]:
        x = random(*shape)
        assert_close([compiled(x)[0]], module(torch.tensor(x))[0], tolerance)
