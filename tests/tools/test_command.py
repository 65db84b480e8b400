"""`openvino-nvidia doctor`, with each layer broken in turn, and `register` and `unregister`."""

import json
import shutil
from pathlib import Path

import pytest

from support.builds import CHECKOUT
from support.sites import Site, write_xml

LAYERS = ["OpenVINO", "registration", "plugin", "driver", "libraries", "GPUs"]
LAYERS += ["kernel", "matmul", "own matmul", "convolution", "attention"]


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path / "site")
    write_xml(site.xml, ("NVIDIA", site.library))
    return site


def command(site, *arguments, **variables):
    result = site.python("-m", "openvino_nvidia", *arguments, "--json", **variables)
    report = json.loads(result.stdout)
    assert result.returncode == (0 if report["ok"] else 1)
    return report


def statuses(site, **variables):
    return {layer["name"]: layer for layer in command(site, "doctor", **variables)["layers"]}


def problem_in(layer, site, **variables):
    """Returns the doctor's first complaint, which must be about `layer`."""
    layers = statuses(site, **variables)
    assert next(name for name in LAYERS if layers[name]["status"] != "ok") == layer, layers
    return layers[layer]["problem"]


def at_start(site, code):
    (site.folder / "sitecustomize.py").write_text(code)


def add_wheel(site, name, version):
    folder = site.folder / f"{name.replace('-', '_')}-{version}.dist-info"
    folder.mkdir()
    (folder / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")


def test_sound_installation_passes_and_other_copies_are_named(site):
    add_wheel(site, "openvino", "2026.0.0")
    add_wheel(site, "nvidia-cublas-cu11", "11.0")
    report = command(site, "doctor")
    assert [(layer["name"], layer["status"]) for layer in report["layers"]] == [
        (name, "ok") for name in LAYERS
    ]
    found = {layer["name"]: "\n".join(layer["found"]) for layer in report["layers"]}
    assert "a second copy" in found["OpenVINO"]
    for expected in ["NVRTC 1", "cuBLASLt 1", "cuDNN 9.", "cuTENSOR", "nvidia-cublas-cu11"]:
        assert expected in found["libraries"]
    assert "cublaslt" in found["matmul"] and "cudnn" in found["convolution"]


def test_one_broken_layer_hides_no_other(site, simulator):
    write_xml(site.xml)
    layers = statuses(site, SIMULATOR_MISSING="libcuda.so.1 libnvrtc.so.13 libcudnn.so.9")
    expected = ["ok", "failed", "ok", "failed", "failed"] + ["not checked"] * 6
    assert [layer["status"] for layer in layers.values()] == expected
    assert all(name in layers["libraries"]["problem"] for name in ("NVRTC", "cuDNN"))


def test_the_real_libraries_are_found_in_their_wheels_without_a_gpu(site):
    layer = statuses(site, LD_PRELOAD="", CUDA_VISIBLE_DEVICES="")["libraries"]
    assert layer["status"] == "ok", layer
    assert all(f"{site.folder}/nvidia/" in line for line in layer["found"][:3])


@pytest.mark.parametrize(
    ("switch", "slow"),
    [
        ("NO_ALGORITHMS", {"matmul": "generated", "convolution": "generated"}),
        ("WRONG_MMA", {"own matmul": "cublaslt", "attention": "attention_plain"}),
    ],
)
def test_a_slow_fallback_is_a_failure(site, simulator, switch, slow):
    layers = statuses(site, **{f"SIMULATOR_{switch}": "1", "SIMULATOR_ARCHITECTURE": "90"})
    assert {name for name, layer in layers.items() if layer["status"] != "ok"} == slow.keys()
    for name, kernel in slow.items():
        assert kernel in layers[name]["found"][0] and "a slow kernel" in layers[name]["problem"]


def test_script_reports_in_text_without_openvino(site):
    (site.folder / "openvino/__init__.py").unlink()
    (site.folder / "openvino/__init__.py").write_text("raise ImportError('no libtbb')")
    script = site.folder / "openvino-nvidia"
    script.write_text("from openvino_nvidia.__main__ import main\nraise SystemExit(main())")
    result = site.python(script, "doctor")
    assert result.returncode == 1
    assert result.stdout.startswith("OpenVINO: failed\n\nOpenVINO cannot be imported: no libtbb")
    assert "no libtbb" in command(site, "register")["error"]


def test_another_release(site):
    (site.package / "openvino-release.txt").write_text("2025.0.0\n")
    assert "pip install openvino==2025.0.0" in problem_in("OpenVINO", site)


def test_second_copy_of_openvino(site, tmp_path):
    copy = shutil.copy(next(site.libs.glob("libopenvino.so.*")), tmp_path)
    at_start(site, f"import openvino, ctypes; ctypes.CDLL({copy!r})")
    assert f"second copy of OpenVINO is loaded: {copy}" in problem_in("OpenVINO", site)


def test_missing_front_end(site):
    next(site.libs.glob("libopenvino_onnx_frontend.so.*")).unlink()
    assert "do not load: onnx." in problem_in("OpenVINO", site)


@pytest.mark.parametrize("state", ["absent", "stale", "foreign"])
def test_registration_is_reported_and_the_remedy_works(site, state):
    library = site.another_plugin() if state == "foreign" else site.libs / "libgone.so"
    write_xml(site.xml, *[("NVIDIA", library)] * (state != "absent"))
    remedy = problem_in("registration", site).split("`")[1].split()[1:]
    assert remedy == ["register", "--force"][: 1 + (state == "foreign")]
    assert command(site, *remedy)["changed"]
    assert site.entries() == [("NVIDIA", str(site.library))]


def test_malformed_registration(site):
    site.xml.write_text("<ie>")
    assert "repair or delete it" in problem_in("registration", site)


def test_plugin_that_lacks_a_shared_library(site):
    site.library.write_bytes(site.library.read_bytes().replace(b"libgcc_s.so.1", b"libgone0.so.1"))
    assert "libgone0.so.1: cannot open" in problem_in("plugin", site)


@pytest.mark.parametrize(
    ("layer", "variable", "value", "expected"),
    [
        ("driver", "MISSING", "libcuda.so.1", "Install NVIDIA driver 580"),
        ("driver", "DRIVER_VERSION", "12040", "CUDA_MAJOR=12"),
        ("driver", "GPUS", "0", "finds no GPU"),
        ("libraries", "MISSING", "libnvrtc.so.13", 'pip install "nvidia-cuda-nvrtc'),
        ("libraries", "MISSING", "libcublasLt.so.13", 'pip install "nvidia-cublas'),
        ("libraries", "MISSING", "libcudnn.so.9", 'pip install "nvidia-cudnn'),
    ],
)
def test_missing_piece_of_cuda(site, simulator, layer, variable, value, expected):
    assert expected in problem_in(layer, site, **{f"SIMULATOR_{variable}": value})


@pytest.mark.parametrize(("nodes", "blamed"), [([], True), (["dxg"], False)])
def test_container_without_device_nodes(site, tmp_path, simulator, nodes, blamed):
    for node in nodes:
        (tmp_path / node).touch()
    checks = site.package / "_tool/cuda_checks.py"
    checks.write_text(checks.read_text().replace('"/dev"', repr(str(tmp_path))))
    problem = problem_in("driver", site, SIMULATOR_GPUS="0")
    assert ("missing: /dev/nvidiactl, /dev/nvidia-uvm" in problem) == blamed


def test_cudnn_of_another_cuda(site, simulator):
    problem = problem_in("libraries", site, SIMULATOR_CUDNN_CUDA_VERSION="12060")
    assert "cuDNN is for CUDA 12, and the plugin is for CUDA 13" in problem


@pytest.mark.parametrize(
    ("layer", "call"),
    [
        ("GPUs", "cuDevicePrimaryCtxRetain"),
        ("kernel", "cuLaunchKernelEx"),
        ("matmul", "cublasLtMatmul"),
        ("convolution", "cudnnBackendExecute"),
    ],
)
def test_failing_call(site, simulator, layer, call):
    tests = str(Path(CHECKOUT, "tests"))
    at_start(
        site,
        f"import sys; sys.path.append({tests!r})\n"
        f"from simulator.control import Simulator; Simulator().fail({call!r})",
    )
    assert call in problem_in(layer, site)


def test_wrong_result(site):
    at_start(site, "import openvino as ov; ov.opset13.relu = ov.opset13.absolute")
    assert "differs from NumPy's" in problem_in("kernel", site)


def test_crash(site):
    at_start(site, "import os, openvino as ov; ov.opset13.matmul = lambda *_: os.abort()")
    layers = statuses(site)
    assert "crashed, with exit code -6" in layers["matmul"]["problem"]
    assert layers["convolution"]["status"] == "ok"


def test_register_keeps_a_working_entry_and_unregister_keeps_other_devices(site):
    other = str(site.another_plugin())
    write_xml(site.xml, ("OTHER", other), ("NVIDIA", other))
    assert command(site, "register") == {
        "ok": True,
        "changed": False,
        "file": str(site.xml),
        "library": other,
    }
    assert command(site, "unregister")["changed"]
    assert site.entries() == [("OTHER", other)]
    site.run("assert not has_device(ov.Core())")
    assert not command(site, "unregister")["changed"]


def test_read_only_environment_is_an_error(site):
    site.make_read_only()
    assert "Permission denied" in command(site, "unregister")["error"]
