"""What is checked and timed when a model loads, and where the choices are kept."""

import io
import os
import signal
import subprocess
import sys

import numpy as np
import openvino.opset16 as ops
import pytest

from simulator import control
from simulator.wheels import constants
from support import (
    F16,
    LIBRARY,
    OWN,
    STRICT,
    build,
    compile_on_gpu,
    core,
    implementations,
    need_tensor_cores,
    random,
    relative_error,
)
from support.device import CHECKOUT, run_script, used_by
from support.states import decoder

UNTIMED = {"NVIDIA_OPERATION_BENCHMARK": False}
INFO = {"LOG_LEVEL": "LOG_INFO"}
BY_LIBRARY = ["generated", "cublaslt", "generated"]


@pytest.fixture(autouse=True)
def _on_tensor_cores():
    need_tensor_cores()


def layers(count=1, rows=24, width=64, dynamic=False):
    """A model of matmuls with a tanh after each, its input, and its result."""
    x = expected = random(rows, width)
    matrices = [random(width, width, seed=k) / np.float32(width**0.5) for k in range(count)]

    def model(x):
        for matrix in matrices:
            x = ops.tanh(ops.matmul(x, matrix, False, False))
        return x

    for matrix in matrices:
        expected = np.tanh(expected @ matrix)
    return build(model, x, dynamic=dynamic), x, expected


def taken(config, **sizes):
    model, x, expected = layers(**sizes)
    compiled = compile_on_gpu(model, F16 | config)
    assert relative_error(compiled(x)[0], expected) < 2e-3
    return implementations(compiled)


def tried(meter, load):
    """The events that were recorded, and the calls of a library."""
    used = used_by(meter, load)
    return used.event_records, used.library_calls


def bare(config, width):
    """What runs a matmul in f16 that has no neighbours."""
    x, matrix = random(24, width, dtype=np.float16), random(width, 64, dtype=np.float16)
    return compile_on_gpu(build(lambda x: ops.matmul(x, matrix, False, False), x), config)


def test_the_faster_side_wins_and_the_log_says_so(simulator, capfd):
    assert implementations(bare(INFO, 64)) == ["tiled_product"]
    assert "takes tiled_product: " in capfd.readouterr().err
    with simulator.quick_libraries():
        assert implementations(bare(INFO, 32)) == ["cublaslt"]
        assert "does not take tiled_product" in capfd.readouterr().err
        assert implementations(bare(OWN, 32)) == ["tiled_product"]
    assert taken(LIBRARY) == BY_LIBRARY


@pytest.mark.parametrize("config", [{}, OWN, UNTIMED], ids=["auto", "own", "untimed"])
def test_a_kernel_that_is_wrong_is_dropped_whatever_the_settings(simulator, capfd, config):
    with simulator.wrong_mma():
        for _ in range(2):
            assert taken(config, count=3) == BY_LIBRARY + BY_LIBRARY[1:] * 2
            assert "differs from the other candidates' on this GPU" in capfd.readouterr().err


@pytest.mark.parametrize("config", [STRICT, F16 | UNTIMED], ids=["accuracy", "untimed"])
def test_some_settings_time_nothing(meter, config):
    model, _, _ = layers(3, rows=1)
    assert tried(meter, lambda: compile_on_gpu(model, config))[0] == 0


def test_a_tile_also_races_without_its_prologue(capfd):
    assert taken(INFO) == ["tiled_product"]
    assert capfd.readouterr().err.count("takes tiled_product: ") == 2


def test_layers_of_one_kind_race_once(meter, monkeypatch):
    monkeypatch.setenv("OPENVINO_NVIDIA_CACHE", "")
    few, many = (tried(meter, lambda n=n: compile_on_gpu(layers(n)[0], F16))[1] for n in (4, 12))
    assert few == many


def test_each_schedule_of_a_dynamic_step_races_at_its_own_size(capfd):
    compile_on_gpu(layers(dynamic=[0])[0], F16 | INFO)
    said = capfd.readouterr().err
    assert all(f"for up to {rows} rows: " in said for rows in (1, 32, 256))


def test_choices_stay_in_the_users_cache(simulator, choices_folder):
    with simulator.quick_libraries():
        bare({}, 64)
    assert implementations(bare({}, 64)) == ["cublaslt"]
    assert tried(simulator, lambda: bare({}, 64))[0] == 0
    assert not list(choices_folder.glob("racing-*"))


def test_a_cache_that_anyone_can_write_to_is_not_used(meter, choices_folder):
    choices_folder.chmod(0o777)
    taken({})
    assert not list(choices_folder.iterdir())


def test_a_folder_that_cannot_be_made_fails_no_load(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("OPENVINO_NVIDIA_CACHE", str(tmp_path / "file" / "folder"))
    assert taken(OWN) == ["tiled_product"]


def test_choices_travel_in_an_export(simulator, monkeypatch):
    monkeypatch.setenv("OPENVINO_NVIDIA_CACHE", "")
    with simulator.quick_libraries():
        export = io.BytesIO()
        bare({}, 64).export_model(export)
    before = simulator.counters()
    imported = core().import_model(export.getvalue(), "NVIDIA")
    assert (simulator.counters() - before).event_records == 0
    assert implementations(imported) == ["cublaslt"]


def test_choices_stay_in_cache_dir_in_place_of_the_users_cache(meter, choices_folder, tmp_path):
    model, config = layers(2)[0], F16 | {"CACHE_DIR": str(tmp_path)}
    first = compile_on_gpu(model, config)
    before = meter.counters()
    second = compile_on_gpu(model, config)
    used = meter.counters() - before
    assert (used.event_records, used.programs_compiled) == (0, 0)
    assert implementations(second) == implementations(first)
    assert [path.suffix for path in tmp_path.iterdir()] == [".blob"]
    assert not list(choices_folder.iterdir())


def test_a_race_that_does_not_fit_is_skipped_and_not_remembered(simulator):
    x, matrix = random(24, 64), random(64, 64)
    model = build(lambda x: ops.tanh(ops.matmul(x, matrix, False, False)), x, dynamic=[0])
    held = compile_on_gpu(model, F16 | LIBRARY).get_property("NVIDIA_DEVICE_MEMORY_IN_USE")
    # Enough for the weights as they are loaded, and not for a trial.
    compiled = compile_on_gpu(model, F16 | {"NVIDIA_MEMORY_LIMIT": 3 * held + 1024})
    assert implementations(compiled) == BY_LIBRARY
    roomy = compile_on_gpu(model, F16)
    roomy(random(128, 64))
    assert implementations(roomy) == ["tiled_product"]


def test_after_a_fault_in_a_race_the_libraries_are_used(simulator, capfd, choices_folder):
    script = f"""
        matrix = random(64, 64)
        model = build(lambda x: ops.matmul(x, matrix, False, False), random(24, 64))
        compile_on_gpu(model, F16 | LIBRARY | {UNTIMED})
        # The first launch converts the weights.
        simulator.fail("cuLaunchKernelEx", 2, {constants()["CUDA_ERROR_ILLEGAL_ADDRESS"]})
        with pytest.raises(RuntimeError, match="ILLEGAL_ADDRESS"):
            compile_on_gpu(model, F16)
    """
    run_script(script)
    (marker,) = choices_folder.glob("racing-*")
    assert taken(OWN) == BY_LIBRARY
    assert f"Delete {marker} to try again" in capfd.readouterr().err
    marker.unlink()
    assert taken(OWN) == ["tiled_product"]


def test_a_marker_counts_only_once_its_process_is_dead(simulator, capfd, choices_folder):
    script = """
from support import *
from support.device import network
compile_on_gpu(network(2000, random(512, 512)), F16)
"""
    paths = control.python_path(CHECKOUT / "tests")
    with subprocess.Popen(
        [sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": paths}
    ) as child:
        try:
            while not any(path.stat().st_size for path in choices_folder.glob("racing-*")):
                assert child.poll() is None
            child.send_signal(signal.SIGSTOP)
            assert taken(OWN) == ["tiled_product"]
        finally:
            child.kill()
    assert "process died" not in capfd.readouterr().err
    assert taken(OWN, width=32) == BY_LIBRARY
    assert "process died" in capfd.readouterr().err


def has_dependent_launch():
    return int(core().get_property("NVIDIA", "DEVICE_ARCHITECTURE").rpartition("_")[2]) >= 90


def edges_of(meter, compiled, x):
    used = used_by(meter, lambda: compiled(x))
    return used.graph_kernels, used.programmatic_edges


def test_kernels_are_launched_ahead(meter):
    model, x, _ = layers(5)
    assert edges_of(meter, compile_on_gpu(model, F16 | OWN), x) == (5, 4 * has_dependent_launch())
    in_turn = compile_on_gpu(model, F16 | OWN | {"NVIDIA_DEPENDENT_LAUNCH": False})
    assert edges_of(meter, in_turn, x) == (5, 0)


@pytest.mark.parametrize("config", [{}, UNTIMED], ids=["timed", "untimed"])
def test_dependent_launch_that_changes_a_bit_is_dropped(simulator, capfd, config):
    if not has_dependent_launch():
        pytest.skip("needs a GPU of compute capability 9.0 or later")
    model, x, _ = layers(5)
    with simulator.wrong_dependent_launch():
        assert edges_of(simulator, compile_on_gpu(model, F16 | OWN | config), x) == (5, 0)
    assert "not launched ahead" in capfd.readouterr().err


def test_a_race_leaves_the_states_alone():
    request = compile_on_gpu(decoder(), F16).create_infer_request()
    assert [state.state.size for state in request.query_state()] == [0, 0]
