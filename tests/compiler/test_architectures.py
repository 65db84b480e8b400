"""A sample of the tests on other cards. NVRTC compiles one source differently for each."""

import os
import sys

import pytest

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


@pytest.mark.parametrize("architecture", ["75", "86", "120"])
def test_a_sample_on_another_card(simulator, architecture):
    if "SIMULATOR_ARCHITECTURE" in os.environ:
        pytest.skip("this whole run is for another card")
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider"]
    environment = {"SIMULATOR_ARCHITECTURE": architecture, "RANDOM_GRAPHS": "15"}
    assert " passed" in run([*command, *SAMPLE], CHECKOUT, **environment)


@pytest.mark.parametrize(("architecture", "target"), [("129", "sm_12"), ("990", "compute_")])
def test_a_gpu_that_nvrtc_does_not_know_gets_the_nearest_architecture(
    tmp_path, architecture, target
):
    script = """
        compiled = compile_on_gpu(network())
        assert_computes(core().import_model(compiled.export_model(), "NVIDIA"))
        assert simulator.counters().programs_compiled == 1
    """
    run_script(script, SIMULATOR_ARCHITECTURE=architecture, SIMULATOR_RECORD=str(tmp_path))
    (program,) = tmp_path.glob("programs/*")
    assert f"--gpu-architecture={target}" in program.read_text()
