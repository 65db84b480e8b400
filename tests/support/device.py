"""A small network for the tests of the device, and child processes with other GPUs."""

import contextlib
import gc
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import openvino as ov
import openvino.opset16 as ops
import pytest

from simulator import control

from . import random

CHECKOUT = Path(__file__).parents[2]
WIDTH = 16
WEIGHTS = random(WIDTH, WIDTH, seed=1) / 4
NO_FALLBACK = {"ENABLE_STARTUP_FALLBACK": False, "ENABLE_RUNTIME_FALLBACK": False}


def network(rows=2, weights=WEIGHTS):
    """A matmul and a softmax, from "x" to "y". With -1 rows it is dynamic."""
    x = ops.parameter([rows, len(weights)], np.float32, name="x")
    x.set_layout(ov.Layout("NC"))
    product = ops.matmul(x, weights, False, False, name="product")
    scores = ops.softmax(ops.sin(product, name="sine"), 1, name="scores")
    scores.output(0).set_names({"y"})
    return ov.Model([scores], [x], "network")


def expected(x, weights=WEIGHTS):
    powers = np.exp(np.sin(x.astype(np.float64) @ weights))
    return powers / powers.sum(1, keepdims=True)


def assert_computes(infer, rows=2, seed=0, tolerance=1e-3):
    """`infer` is a compiled `network`, or the like."""
    x = random(rows, WIDTH, seed=seed)
    np.testing.assert_allclose(infer(x)[0], expected(x), atol=tolerance)


def with_unsupported_middle():
    """`network`, then two operations on strings, then a cosine. Only the strings need a CPU."""
    model = network()
    text = ops.parameter([2], ov.Type.string, name="text")
    begins, ends, symbols = ops.string_tensor_unpack(text, name="unpack").outputs()
    packed = ops.string_tensor_pack(begins, ends, symbols, name="pack")
    lengths = ops.unsqueeze(ops.convert(ops.subtract(ends, begins), np.float32), 1)
    scaled = ops.cos(ops.multiply(model.get_results()[0].input_value(0), lengths), name="cosine")
    return ov.Model([scaled, packed], [*model.get_parameters(), text])


def axes_from_input():
    """A sum whose axis is an input, so it is compiled only when that arrives."""
    x, axes = ops.parameter([3, 4], np.float32), ops.parameter([1], np.int64)
    return ov.Model([ops.reduce_sum(x, axes)], [x, axes])


def output_of(request):
    return request.get_output_tensor().data.copy()


def used_by(meter, action):
    before = meter.counters()
    action()
    return meter.counters() - before


def run(command, cwd=None, **environment):
    """Returns what the command printed. It must succeed."""
    paths = control.python_path(CHECKOUT / "tests", CHECKOUT)
    child = subprocess.run(
        command,
        cwd=cwd,
        env=os.environ | {"PYTHONPATH": paths} | environment,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert child.returncode == 0, child.stdout + child.stderr
    return child.stdout


def run_script(script, *arguments, **environment):
    """Runs Python in a new process, with this module's names, `meter` and `simulator` at hand."""
    if not control.is_active() and "simulator" in (script + str(environment)).lower():
        pytest.skip("needs the simulator: tests/simulator/run pytest")
    preamble = """
        import sys, pytest
        from support import *
        from support.device import *
        simulator = meter = control.meter()
    """
    source = textwrap.dedent(preamble) + textwrap.dedent(script)
    return run([sys.executable, "-c", source, *arguments], **environment)


@contextlib.contextmanager
def leaving_nothing(meter, collect=True):
    """Whatever the block makes and drops must return all its memory and handles."""
    if collect:
        gc.collect()
    start = meter.counters()
    yield
    if collect:
        gc.collect()
    left = meter.counters() - start
    assert (left.live_device_bytes, left.live_pinned_bytes, left.live_handles) == (0, 0, 0)
