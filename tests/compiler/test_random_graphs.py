"""Fusion against NumPy. RANDOM_GRAPHS sets how many seeds are tried."""

import os

import numpy as np
import openvino as ov
import openvino.opset16 as ops
import pytest

from support import F16, OWN, STRICT, assert_close, compile_on_gpu, core
from support.product_graphs import product_graph
from support.random_graphs import random_graph
from support.shape_graphs import shape_graph

SEEDS = range(int(os.environ.get("RANDOM_GRAPHS", "75")))


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize("seed", SEEDS)
def test_strict(seed, dynamic):
    model, cases = random_graph(seed, dynamic)
    compiled = compile_on_gpu(model)
    for inputs, expected in cases:
        assert_close(compiled(inputs).to_tuple(), expected, 2e-4)


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_f16(seed):
    model, cases = random_graph(seed, dynamic=seed % 2 == 1)
    compiled = compile_on_gpu(model, F16)
    for inputs, expected in cases:
        assert_close(compiled(inputs).to_tuple(), expected, 3e-2)


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 5])
def test_wide_tensors(seed):
    model, cases = random_graph(seed, dynamic=seed % 2 == 1, wide=True)
    config, tolerance = (F16, 3e-2) if seed % 3 == 2 else (STRICT, 3e-4)
    compiled = compile_on_gpu(model, config)
    for inputs, expected in cases:
        assert_close(compiled(inputs).to_tuple(), expected, tolerance)


def test_a_slice_whose_extent_openvino_infers_wrongly():
    x = ops.parameter([-1], np.float32)
    model = ov.Model([ops.relu(ops.slice(x, [-2], [1], [1], [0]))], [x])
    request = compile_on_gpu(model).create_infer_request()
    for length in (2, 2, 5, 1):
        data = np.arange(1, length + 1, dtype=np.float32)
        np.testing.assert_array_equal(request.infer([data])[0], data[-2:1])


@pytest.mark.parametrize("seed", SEEDS)
def test_shapes_that_the_graph_computes(seed):
    model, cases = shape_graph(seed)
    config, tolerance = (F16, 4e-2) if seed % 3 == 2 else (STRICT, 2e-4)
    request = compile_on_gpu(model, config).create_infer_request()
    for inputs, expected, largest in cases:
        for got, want in zip(request.infer(inputs).to_tuple(), expected, strict=True):
            assert got.shape == want.shape
            np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * largest)


@pytest.mark.parametrize("seed", SEEDS)
def test_products_and_their_neighbours_on_our_own_kernels(seed, capfd):
    model, inputs = product_graph(seed, dynamic=seed % 4 == 3)
    config, tolerance = [(F16, 2e-2), ({}, 1e-2), (STRICT, 1e-4)][seed % 3]
    compiled = compile_on_gpu(model, config | OWN)
    # The CPU device's own fusions get some of these wrong. Outputs keep it from them.
    ends = [result.input_value(0) for result in model.get_results()]
    inner = [
        node.output(0)
        for node in model.get_ops()
        if node.get_type_name() not in ("Result", "Constant", "Parameter")
    ]
    reference = core().compile_model(ov.Model(ends + inner, model.get_parameters()), "CPU", STRICT)
    for x in inputs:
        assert_close(compiled(x).to_tuple(), reference(x).to_tuple()[: len(ends)], tolerance)
    # A kernel that is wrong would only be dropped.
    assert "warning" not in capfd.readouterr().err
