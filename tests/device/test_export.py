"""Exports, imports and CACHE_DIR."""

from pathlib import Path

import numpy as np
import openvino as ov
import openvino.opset16 as ops
import pytest

from support import BF16, F16, STRICT, assert_close, build, compile_on_gpu, core, random, steps
from support.device import WEIGHTS, assert_computes, axes_from_input, network, run_script, used_by
from support.exports import compile_cached, exported, from_stream, from_tensor, join, split


@pytest.fixture(scope="module")
def export():
    return exported(compile_on_gpu(network(-1)))


def test_an_export_holds_the_model_as_ir(export):
    sections = split(export)
    assert sections["settings"].startswith(
        b"EXECUTION_MODE_HINT=ACCURACY\nINFERENCE_PRECISION_HINT=dynamic\nCHOICES="
    )
    assert WEIGHTS.tobytes() in sections["weights"]
    assert_computes(
        core().compile_model(core().read_model(sections["xml"], sections["weights"]), "CPU", STRICT)
    )


@pytest.mark.parametrize("read", [from_stream, from_tensor])
def test_an_import_compiles_nothing_and_can_be_exported_again(meter, export, read):
    before = meter.counters()
    imported = read(exported(read(export)))
    assert_computes(imported, 7, tolerance=1e-6)
    assert (meter.counters() - before).programs_compiled == 0
    assert (imported.input().names, imported.output().names) == ({"x"}, {"y"})
    assert imported.get_property("NETWORK_NAME") == "network"
    assert not imported.get_property("LOADED_FROM_CACHE")


def test_an_import_keeps_nothing_of_the_callers_tensor(export):
    memory = np.frombuffer(export, np.uint8).copy()
    imported = core().import_model(ov.Tensor(memory, shared_memory=True), "NVIDIA")
    memory[:] = 0
    assert_computes(from_stream(exported(imported)))


def test_a_model_without_weights_and_with_infinite_attributes():
    x = random(5)
    compiled = compile_on_gpu(build(lambda x: ops.clamp(x, 0.1, np.inf), x))
    for read in (from_stream, from_tensor):
        np.testing.assert_array_equal(read(exported(compiled))(x)[0], compiled(x)[0])


def test_an_import_keeps_the_precision_unless_told_otherwise():
    export = exported(compile_on_gpu(network(), F16))
    for config, precision in ((None, "f16"), ({"INFERENCE_PRECISION_HINT": "f32"}, "f32")):
        imported = from_stream(export, config)
        assert_computes(imported)
        assert precision in [
            s["runtimePrecision"] for s in steps(imported) if s["layerType"] == "MatMul"
        ]


def test_a_model_compiled_on_demand_exports_the_kernels_that_it_has(meter):
    compiled, x = compile_on_gpu(axes_from_input()), random(3, 4)
    assert_close(from_stream(exported(compiled))([x, [0]]).to_tuple(), x.sum(0))
    compiled([x, [0]])
    imported = from_stream(exported(from_stream(exported(compiled))))
    for axis, compiles in ((0, 0), (1, 1)):
        before = meter.counters()
        assert_close(imported([x, [axis]]).to_tuple(), x.sum(axis))
        assert (meter.counters() - before).programs_compiled == compiles


def test_an_import_keeps_the_models_states():
    x = ops.parameter([3], np.float32)
    total = ops.read_value(ops.constant(np.zeros(3, np.float32)), "total") + x
    assign = ops.assign(total, "total")
    model = ov.Model([ops.result(total)], [assign], [x])
    request = from_stream(exported(compile_on_gpu(model))).create_infer_request()
    for calls in (1, 2, 3):
        assert_close(request.infer(random(3)).to_tuple(), calls * random(3))
    assert [state.name for state in request.query_state()] == ["total"]


def test_the_kept_export_of_version_1_opens():
    imported = from_stream(Path(__file__).with_name("version-1.export").read_bytes())
    assert_computes(imported, 3, tolerance=1e-6)


@pytest.mark.parametrize("kernels", [b"", b"sm_90 openvino-nvidia 99.0\nanything at all"])
def test_kernels_of_another_release_are_compiled_again(meter, export, kernels):
    sections = split(export) | {"kernels": kernels}
    sections["settings"] += b"A_LATER_SETTING=1\n"
    used = used_by(meter, lambda: assert_computes(from_stream(join(sections))))
    assert used.programs_compiled > 0


def test_an_export_opens_on_another_gpu_even_one_without_its_precision(simulator, tmp_path):
    for name, config in (("f32", STRICT), ("bf16", BF16)):
        (tmp_path / name).write_bytes(exported(compile_on_gpu(network(), config)))
    script = """
        for path in Path(sys.argv[1]).iterdir():
            assert_computes(core().import_model(path.read_bytes(), "NVIDIA"), tolerance=1e-6)
    """
    run_script(script, tmp_path, SIMULATOR_ARCHITECTURE="75")


@pytest.mark.parametrize("read", [from_stream, from_tensor])
def test_a_truncated_or_altered_export_is_refused_before_any_of_it_is_used(meter, export, read):
    before = meter.calls()
    for position in [*range(1, 60), *range(60, len(export), 37), *range(len(export))[-5:]]:
        with pytest.raises(RuntimeError, match="truncated"):
            read(export[:position])
        altered = bytearray(export)
        altered[position] ^= 0x10
        reason = "not an export" if position < 8 else "version" if position < 12 else "damaged"
        with pytest.raises(RuntimeError, match=reason):
            read(bytes(altered))
    assert (meter.calls() - before).keys() <= {
        "cuInit",
        "cuDeviceGetCount",
        "cuDriverGetVersion",
    }


def test_an_export_of_another_device_is_refused():
    with pytest.raises(RuntimeError, match="not an export of this device"):
        from_stream(exported(core().compile_model(network(), "CPU")))


@pytest.mark.parametrize("mmap", [False, True])
def test_a_warm_start_compiles_nothing_and_takes_its_own_settings(meter, tmp_path, mmap):
    cold = compile_cached(tmp_path, {"NUM_STREAMS": 3})
    assert not cold.get_property("LOADED_FROM_CACHE")
    before = meter.counters()
    warm = compile_cached(tmp_path, {"PERF_COUNT": True}, ENABLE_MMAP=mmap)
    assert_computes(warm, 9)
    assert (meter.counters() - before).programs_compiled == 0
    names = ("LOADED_FROM_CACHE", "NUM_STREAMS", "PERF_COUNT")
    assert [warm.get_property(name) for name in names] == [True, 1, True]
    (blob,) = tmp_path.iterdir()
    blob.unlink()
    assert_computes(from_stream(exported(warm)))


def test_the_cache_keeps_precisions_apart(tmp_path):
    for warm in (False, True):
        for config in ({}, F16, STRICT):
            assert compile_cached(tmp_path, config).get_property("LOADED_FROM_CACHE") == warm


def test_a_damaged_cache_is_replaced(tmp_path):
    compile_cached(tmp_path)
    (blob,) = tmp_path.iterdir()
    blob.chmod(0o600)
    blob.write_bytes(blob.read_bytes().replace(WEIGHTS.tobytes(), (-WEIGHTS).tobytes()))
    for warm in (False, True):
        compiled = compile_cached(tmp_path)
        assert compiled.get_property("LOADED_FROM_CACHE") == warm
        assert_computes(compiled)


def test_encryption_callbacks_hide_the_topology(tmp_path):
    config = {"CACHE_ENCRYPTION_CALLBACKS": [lambda text: text[::-1]] * 2}
    export = exported(compile_cached(tmp_path, config))
    (blob,) = tmp_path.iterdir()
    assert b"MatMul" not in blob.read_bytes()
    assert compile_cached(tmp_path, config).get_property("LOADED_FROM_CACHE")
    assert_computes(from_stream(export, config))
    with pytest.raises(RuntimeError, match="it is encrypted"):
        from_stream(export)
