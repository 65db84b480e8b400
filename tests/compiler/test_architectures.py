"""A sample of the tests on other cards and releases of NVRTC, which compile differently."""

import os
import re
import sys

import pytest

from simulator.build import fetch_nvrtc
from support.device import CHECKOUT, run, run_script

SAMPLE = [
    "tests/compiler/test_real_compiler.py::test_indices_with_negative_terms",
    "tests/compiler/test_real_compiler.py::test_integers_wrap_for_whatever_reads_them",
    "tests/compiler/test_real_compiler.py::test_softmax_of_a_scaled_row_that_is_all_masked",
    "tests/operations/test_attention.py",
    "tests/operations/test_elementwise.py",
    "tests/operations/test_reductions.py",
    "tests/operations/test_scatter.py",
    "tests/operations/test_sorting.py",
    "tests/compiler/test_compressed_weights.py",
    "tests/compiler/test_own_products.py::test_a_norm_before_and_a_gate_after",
    "tests/compiler/test_own_products.py::test_data_that_is_copied_as_it_lies",
    "tests/compiler/test_random_graphs.py",
]
EACH_KIND_OF_KERNEL = [
    "tests/compiler/test_own_products.py::test_a_norm_that_is_also_a_later_residual_is_stored_on_the_way",
    "tests/compiler/test_own_products.py::test_a_short_sum_is_strict_and_still_fused",
    "tests/compiler/test_own_products.py::test_a_small_convolution_fills_the_gpu_and_wastes_no_access",
    "tests/operations/test_attention.py::test_causal",
    "tests/operations/test_sorting.py",
]
OLDEST_NVRTC = re.findall(
    r'"(nvidia-cuda-nvrtc[\w-]*)>=([\d.]+)', (CHECKOUT / "pyproject.toml").read_text()
)


def assert_passes(tests, **environment):
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider"]
    assert " passed" in run([*command, *tests], CHECKOUT, RANDOM_GRAPHS="15", **environment)


@pytest.mark.parametrize("architecture", ["75", "86", "120"])
def test_a_sample_on_another_card(simulator, architecture):
    if "SIMULATOR_ARCHITECTURE" in os.environ:
        pytest.skip("this whole run is for another card")
    assert_passes(SAMPLE, SIMULATOR_ARCHITECTURE=architecture)


@pytest.mark.parametrize(("package", "version"), OLDEST_NVRTC)
@pytest.mark.parametrize(
    "tests",
    [EACH_KIND_OF_KERNEL, pytest.param(SAMPLE, marks=pytest.mark.large)],
    ids=["each kind", "sample"],
)
def test_the_oldest_nvrtc_that_we_accept(simulator, package, version, tests):
    assert_passes(tests, SIMULATOR_NVRTC=str(fetch_nvrtc(package, version)))


@pytest.mark.parametrize(("architecture", "target"), [("129", "sm_12"), ("990", "compute_")])
def test_a_gpu_that_nvrtc_does_not_know_gets_the_nearest_architecture(
    tmp_path, architecture, target
):
    script = """
        compiled = compile_on_gpu(network())
        before = simulator.counters()
        assert_computes(core().import_model(compiled.export_model(), "NVIDIA"))
        assert (simulator.counters() - before).programs_compiled == 0
    """
    run_script(script, SIMULATOR_ARCHITECTURE=architecture, SIMULATOR_RECORD=str(tmp_path))
    programs = [path.read_text() for path in tmp_path.glob("programs/*")]
    assert programs and all(f"--gpu-architecture={target}" in program for program in programs)
