"""Einsum through matmuls and the primitives, and through cuTENSOR."""

import numpy as np
import openvino.opset16 as ops
import pytest

from openvino_nvidia._tool import Failure
from openvino_nvidia._tool.plugin import ask
from support import F16, STRICT, check, implementations, random, step_counts
from support.device import run_script

INTERLEAVED = ("abcd,dbef->aecf", [(2, 3, 4, 5), (5, 3, 2, 3)])


def check_einsum(equation, shapes, dtype=np.float32, **options):
    arrays = [random(*shape, dtype=dtype, seed=seed) for seed, shape in enumerate(shapes)]
    wide = np.float64 if np.issubdtype(dtype, np.floating) else dtype
    expected = np.einsum(equation, *(array.astype(wide) for array in arrays))
    return check(lambda *inputs: ops.einsum(list(inputs), equation), arrays, expected, **options)


def need_cutensor():
    try:
        ask("open_library", "cuTENSOR")
    except Failure:
        pytest.skip("needs cuTENSOR")


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bA", [(2, 3)]),
        ("ii->", [(4, 4)]),
        ("...iji->j...i", [(2, 3, 4, 3)]),
        ("i,j->ji", [(3,), (4,)]),
        ("i,i", [(5,), (5,)]),
        (",ij->j", [(), (2, 3)]),
        ("...ik,...kj", [(2, 1, 3, 4), (5, 4, 2)]),
        ("bij,bjk->bik", [(1, 2, 1), (3, 4, 5)]),
        ("ab,cd,bc,de->ea", [(2, 3), (4, 5), (3, 4), (5, 2)]),
        ("ab,ab,abc->c", [(2, 3), (2, 3), (2, 3, 4)]),
        ("abc,cba->", [(2, 3, 4), (4, 3, 2)]),
        ("abcd,dbe->aec", [(2, 0, 4, 5), (5, 0, 2)]),
        INTERLEAVED,
    ],
)
def test_equations(equation, shapes, dynamic):
    check_einsum(equation, shapes, dynamic=dynamic)


def test_integers_are_exact():
    assert implementations(check_einsum(*INTERLEAVED, np.int64)) == ["generated"]


def test_extents_that_differ_are_an_error():
    compiled = check_einsum("ij,jk", [(2, 3), (3, 4)], dynamic=True)
    with pytest.raises(RuntimeError, match=r"Einsum .* does not broadcast"):
        compiled([random(2, 3), random(5, 4)])


def test_a_strided_matmul_is_one_call_of_cublaslt():
    compiled = check_einsum("abij,ijc->abc", [(2, 3, 4, 5), (4, 5, 6)])
    assert implementations(compiled) == ["cublaslt"]


@pytest.mark.parametrize(
    ("dtype", "config", "tolerance"),
    [
        (np.float32, STRICT, 1e-5),
        (np.float32, {}, 2e-3),
        (np.float16, F16, 2e-3),
        (np.float64, STRICT, 1e-12),
    ],
)
def test_interleaved_axes_are_one_call_of_cutensor(dtype, config, tolerance):
    need_cutensor()
    compiled = check_einsum(*INTERLEAVED, dtype, config=config, tolerance=tolerance)
    assert implementations(compiled) == ["cutensor"]


def test_a_kernel_stands_in_where_cutensor_has_no_plan(simulator):
    need_cutensor()
    with simulator.no_algorithms():
        check_einsum(*INTERLEAVED)


def test_cublaslt_stands_in_without_cutensor(simulator):
    script = """
        equation = "abcd,dbef->aecf"
        arrays = [random(2, 3, 4, 5), random(5, 3, 2, 3)]
        product = np.einsum(equation, *arrays)
        compiled = check(lambda *x: ops.einsum(list(x), equation), arrays, product)
        assert "cublaslt" in implementations(compiled)
    """
    run_script(script, SIMULATOR_MISSING="libcutensor.so.2")


def test_attention_spelled_with_einsum_is_one_step():
    q, k, v = (random(2, 5, 3, 8, seed=seed) for seed in range(3))
    weights = np.exp(np.einsum("bqhd,bkhd->bhqk", q, k, dtype=np.float64))
    expected = np.einsum("bhqk,bkhd->bqhd", weights / weights.sum(-1, keepdims=True), v)

    def model(q, k, v):
        weights = ops.softmax(ops.einsum([q, k], "bqhd,bkhd->bhqk"), -1)
        return ops.einsum([weights, v], "bhqk,bkhd->bqhd")

    assert step_counts(check(model, [q, k, v], expected)) == {"ScaledDotProductAttention": 1}
