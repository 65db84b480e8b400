"""Fusion against NumPy. RANDOM_GRAPHS sets how many seeds are tried."""

import os

import pytest

from support import F16, assert_close, compile_on_gpu
from support.random_graphs import random_graph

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
