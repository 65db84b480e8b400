"""The wheel, and each way to install it. These need the extra `packaging`.

WHEEL names a wheel to test, in place of one that is built here.
"""

import json
import os
import re
import sys
import zipfile
from pathlib import Path

import pytest

from support.builds import CHECKOUT, UNOPTIMISED, copy_source, run

pytestmark = pytest.mark.large

QUICKLY = [
    f"-Ccmake.build-type={UNOPTIMISED['CMAKE_BUILD_TYPE']}",
    *(f"-Ccmake.define.{name}={value}" for name, value in UNOPTIMISED.items()),
    "-Cbuild-dir=build/dev",
]


class Environment:
    def __init__(self, folder):
        self.folder = folder
        run("uv", "venv", "--python", sys.executable, folder)

    @property
    def python(self):
        return self.folder / "bin/python"

    def install(self, *arguments, **variables):
        return run("uv", "pip", "install", "--python", self.python, *arguments, **variables)

    def check(self):
        """Runs a model outside the checkout, and returns what the doctor then finds."""
        assert "Ran on NVIDIA" in run(self.python, CHECKOUT / "examples/quickstart.py")
        return run(self.python, "-m", "openvino_nvidia", "doctor")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    if os.environ.get("WHEEL"):
        return Path(os.environ["WHEEL"]).resolve()
    folder = tmp_path_factory.mktemp("dist")
    log = run(sys.executable, "-m", "build", "--outdir", folder, CHECKOUT)
    assert re.search(r"Building for OpenVINO [\d.]+ and CUDA 13. Architectures: 75, 80, 90", log)
    assert "/usr/local/cuda" not in log
    return next(folder.glob("*.whl"))


@pytest.fixture
def environment(tmp_path):
    return Environment(tmp_path / "Zoé's venv")


def test_wheel_is_small_serves_every_python_and_passes_auditwheel(wheel, tmp_path):
    assert "-py3-none-" in wheel.name
    assert wheel.stat().st_size < 15 * 2**20
    run("auditwheel", "repair", "--exclude", "libopenvino.so.*", "--wheel-dir", tmp_path, wheel)
    (repaired,) = tmp_path.glob("*manylinux*.whl")
    libraries = [name for name in zipfile.ZipFile(repaired).namelist() if ".so" in name]
    assert libraries == ["openvino_nvidia/libopenvino_nvidia_gpu_plugin.so"]


def test_wheel_installs_without_a_compiler_and_survives_a_move(wheel, environment):
    pip = [sys.executable, "-m", "pip", "--python", environment.python]
    run(*pip, "install", "--no-compile", wheel, PATH="")
    run(environment.folder / "bin/openvino-nvidia", "register", PATH="")
    environment.check()
    environment.folder = environment.folder.rename(environment.folder.with_name("moved"))
    assert f"names {environment.folder}" in environment.check()


def test_wheel_holds_the_attention_kernels_that_models_ask_for(wheel, environment, tmp_path):
    import openvino as ov

    from support import build, ops, random

    environment.install(wheel)
    inputs = [*[random(1, 12, 128, 64)] * 3, random(1, 1, 1, 128)]
    ov.save_model(build(ops.scaled_dot_product_attention, *inputs), tmp_path / "model.xml")
    for architecture in ["sm_75", "sm_90", "sm_120"]:
        folder = tmp_path / architecture
        options = ["--arch", architecture, "--precision", "f16", "--kernels", folder]
        run(environment.folder / "bin/openvino-nvidia", "inspect", tmp_path / "model.xml", *options)
        wanted = [path.stem for path in folder.glob("*.cu") if "attention" in path.read_text()]
        cubin = zipfile.ZipFile(wheel).read(f"openvino_nvidia/kernels/{architecture}.cubin")
        assert wanted
        assert all(f"{name}\0".encode() in cubin for name in wanted)


def test_pytorch_keeps_its_wheels_and_either_may_be_imported_first(wheel, environment):
    def installed():
        return set(run("uv", "pip", "freeze", "-q", "--python", environment.python).splitlines())

    environment.install("torch>=2.11", "numpy")
    before = installed()
    assert any(line.startswith("nvidia-cudnn-cu13") for line in before)
    environment.install(wheel)
    assert {line for line in before - installed() if not line.startswith("numpy")} == set()
    for imports in ["torch, openvino_nvidia", "openvino_nvidia, torch"]:
        code = f"import {imports}, runpy; runpy.run_path('quickstart.py', run_name='__main__')"
        code += "; assert torch.ones(2).sum() == 2"
        assert "Ran on NVIDIA" in run(environment.python, "-c", code, cwd=CHECKOUT / "examples")


@pytest.mark.parametrize("way", ["git", "editable"])
def test_install_from_source(wheel, environment, tmp_path, way):
    # Only the requirements of the wheel stay. The build uses those of this Python.
    environment.install(wheel)
    run("uv", "pip", "uninstall", "--python", environment.python, "openvino-nvidia")
    source = tmp_path / "source"
    what = ["-e", copy_source(source)] if way == "editable" else [f"git+{CHECKOUT.as_uri()}"]
    options = ["--no-build-isolation", "--no-deps", "--ignore-installed", "--no-cache-dir"]
    options += ["--prefix", environment.folder, *QUICKLY]
    paths = {"TMPDIR": str(tmp_path), "CCACHE_BASEDIR": str(tmp_path)}
    run(sys.executable, "-m", "pip", "install", *options, *what, **paths)
    environment.check()
    if way == "editable":
        code = "import openvino_nvidia; print(openvino_nvidia.__file__)"
        assert run(environment.python, "-c", code).startswith(str(source))


def test_another_openvino_and_cuda_12(environment, tmp_path, monkeypatch):
    monkeypatch.setenv("SIMULATOR_CUDNN_CUDA_VERSION", "12060")
    options = {"OPENVINO_RELEASE": "2026.5.1", "CUDA_MAJOR": "12"}
    environment.install(copy_source(tmp_path / "source"), *QUICKLY, **options)
    listed = run("uv", "pip", "list", "-q", "--format=json", "--python", environment.python)
    versions = {package["name"]: package["version"] for package in json.loads(listed)}
    assert versions["openvino"] == "2026.5.1"
    assert versions["nvidia-cudnn-cu12"].startswith("9.10.")
    assert all(name.endswith("-cu12") for name in versions if name.startswith("nvidia"))
    assert "for CUDA 12" in environment.check()
