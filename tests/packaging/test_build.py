"""The build's guards, and what it installs."""

import importlib.metadata
import os
import re
import subprocess
import sys
from pathlib import Path

import openvino as ov
import pytest
from cmake import CMAKE_BIN_DIR
from ninja import BIN_DIR as NINJA_BIN_DIR

from openvino_nvidia._library import OPENVINO_RELEASE, own_library
from support.builds import CHECKOUT, copy_source, fake_program, need_whole_openvino

CMAKE = Path(CMAKE_BIN_DIR, "cmake")
OPENVINO = Path(ov.__file__).parent
INTERFACE = "nvidia_plugin/src/plugin/openvino_interface.hpp"


@pytest.fixture
def source(tmp_path):
    need_whole_openvino()
    return copy_source(tmp_path / "source tree")


def configure(source, *options, python=sys.executable, **variables):
    tools = [f"-DPython_EXECUTABLE={python}", f"-DCMAKE_MAKE_PROGRAM={NINJA_BIN_DIR}/ninja"]
    command = [CMAKE, "-S", source, "-B", source / "build", "-GNinja", *tools, *options]
    variables = {**os.environ, "CUDACXX": "", "CUDAARCHS": "", **variables}
    return subprocess.run(command, env=variables, capture_output=True, text=True)


def error_of(result):
    assert result.returncode != 0
    return " ".join(result.stderr.split())


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def build_and_run(folder, code, *options):
    (folder / "main.cpp").write_text(code)
    subprocess.run(["c++", "-std=c++17", "main.cpp", *options], cwd=folder, check=True)
    return subprocess.check_output([folder / "a.out"], env={})


def test_configure_says_what_it_found_and_checks_again_after_an_edit(source):
    result = configure(source)
    assert result.returncode == 0, result.stderr
    assert f"interface matches OpenVINO {OPENVINO_RELEASE}" in result.stdout
    for wheel in ["nvidia-cuda-runtime", "nvidia-cuda-nvrtc", "nvidia-cublas", "nvidia-cudnn-cu13"]:
        assert f"Using {wheel} {importlib.metadata.version(wheel)}" in result.stdout

    edit(source / INTERFACE, "    virtual void release_memory();\n", "")
    expected = "ov::ICompiledModel: 10 virtual slots are declared, but the library has 11"
    assert expected in error_of(configure(source))


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (
            "    virtual void release_memory();\n    virtual ~ICompiledModel();\n",
            "    virtual ~ICompiledModel();\n    virtual void release_memory();\n",
            "but the library has ov::ICompiledModel::release_memory()",
        ),
        ("release_memory();", "release_memory(int);", "ov::ICompiledModel::release_memory(int)"),
        ("members_[256]", "members_[64]", "88 bytes are declared, but the library writes 168"),
    ],
    ids=["order", "signature", "size"],
)
def test_wrong_declaration_stops_the_build(source, old, new, expected):
    edit(source / INTERFACE, old, new)
    error = error_of(configure(source))
    assert f"openvino_interface.hpp does not match OpenVINO {OPENVINO_RELEASE}" in error
    assert expected in error


def test_another_openvino_than_the_pinned_one_stops_the_build(source):
    error = error_of(configure(source, "-DOPENVINO_RELEASE=2025.0.0"))
    assert "pip install openvino==2025.0.0" in error


def test_architectures_are_read_as_cmake_reads_them(source, tmp_path):
    fake_program(tmp_path / "nvidia-smi", "printf '8.9\\n7.5\\n8.9\\n'")
    path = f"{tmp_path}:{os.environ['PATH']}"
    for given, built in [
        ("", "75, 80, 90, 100, 110, 120"),
        ("86-real;90a;120-virtual", "86, 90"),
        ("native", "89, 75"),
        ("OFF", "none"),
    ]:
        options = [f"-DCMAKE_CUDA_ARCHITECTURES={given}", "-DENABLE_CUDNN_BACKEND_API=ON"]
        result = configure(source, *options, PATH=path)
        assert result.stderr == ""
        assert f"{OPENVINO_RELEASE} and CUDA 13. Architectures: {built}\n" in result.stdout


@pytest.mark.parametrize(
    ("option", "expected"),
    [
        ("CMAKE_CUDA_ARCHITECTURES=61", "holds '61', but nvcc knows 75, 80"),
        ("CMAKE_CUDA_ARCHITECTURES=native", "nvidia-smi finds no GPU"),
        ("CMAKE_CUDA_COMPILER=/nowhere/nvcc", "'/nowhere/nvcc', which is not a working nvcc"),
        ("CUDA_MAJOR=11", "needs CUDA 12 or 13, not 11"),
        ("OpenVINODeveloperPackage_DIR=/nowhere", "/nowhere holds no built OpenVINO"),
    ],
)
def test_bad_option_stops_the_build(source, tmp_path, option, expected):
    fake_program(tmp_path / "nvidia-smi", "echo No devices were found; exit 6")
    result = configure(source, f"-D{option}", PATH=f"{tmp_path}:{os.environ['PATH']}")
    assert expected in error_of(result)


def test_nvcc_of_another_cuda_stops_the_build(source, tmp_path):
    nvcc = fake_program(tmp_path / "nvcc", "echo -D__CUDACC_VER_MAJOR__=12 >&2")
    error = error_of(configure(source, "-DCUDA_MAJOR=13", CUDACXX=str(nvcc)))
    assert "nvcc of CUDA 12, but this build is for CUDA 13" in error


@pytest.mark.parametrize(("cuda", "release"), [("13", "2026.4.1"), ("12", "2026.5.1")])
def test_requirements_follow_the_options(monkeypatch, cuda, release):
    tomllib = pytest.importorskip("tomllib")
    monkeypatch.syspath_prepend(CHECKOUT / "cmake")
    monkeypatch.setenv("CUDA_MAJOR", cuda)
    monkeypatch.setenv("OPENVINO_RELEASE", release)
    import requirements

    table = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["tool"]["dynamic-metadata"][0]
    metadata = requirements.dynamic_metadata(table, {})
    to_run = metadata["dependencies"] + metadata["optional-dependencies"]["cutensor"]
    for listed in [to_run, requirements.for_building(table)]:
        assert f"openvino=={release}" in listed
        assert set(re.findall(r"-cu(\d+)", " ".join(listed))) == {cuda}


def test_missing_wheel_is_not_made_up_for_by_the_system(source, tmp_path, monkeypatch):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    site = next(tmp_path.glob("venv/lib/*/site-packages"))
    for folder in [OPENVINO, *OPENVINO.parent.glob("openvino-*.dist-info")]:
        (site / folder.name).symlink_to(folder)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    error = error_of(configure(source, python=tmp_path / "venv/bin/python"))
    assert "has no 'nvidia-cuda-runtime' wheel" in error


def test_kernel_text_is_embedded_unchanged(tmp_path):
    text = '#define F(x) x; \\\n  "a;b\\n" [[ ${name} @name@ )"\n'
    (tmp_path / "odd.cuh").write_text(text)
    script = CHECKOUT / "cmake/embed_kernels.cmake"
    options = [f"-DFOLDER={tmp_path}", "-DOUTPUT=embedded.cpp"]
    subprocess.run([CMAKE, *options, "-P", script], cwd=tmp_path, check=True)
    code = """
        #include <cstdio>
        #include "embedded.cpp"
        int main() {
            const auto& [names, texts] = ov::nvidia_gpu::cuda::kernel_headers;
            std::printf("%s:%s", names.at(0), texts.at(0));
        }"""
    shown = build_and_run(tmp_path, code, f"-I{CHECKOUT}/nvidia_plugin/src")
    assert shown.decode() == f"odd.cuh:{text}"


def test_library_links_nothing_of_nvidia_and_finds_openvino_beside_it():
    elf = pytest.importorskip("elftools.elf.elffile")
    with own_library().open("rb") as file:
        dynamic = elf.ELFFile(file).get_section_by_name(".dynamic")
        needed = {tag.needed.partition(".so")[0] for tag in dynamic.iter_tags("DT_NEEDED")}
        paths = [tag.runpath for tag in dynamic.iter_tags("DT_RUNPATH")]
    system = {"ld-linux-x86-64", "libc", "libdl", "libgcc_s", "libm", "libpthread", "libstdc++"}
    assert needed - system == {"libopenvino"}
    assert paths == ["$ORIGIN/../openvino/libs"]


def test_cpp_program_sees_the_device_without_python(tmp_path):
    code = """
        #include <iostream>
        #include <nvidia/properties.hpp>
        #include <openvino/runtime/core.hpp>
        int main() {
            ov::Core core;
            core.set_property("NVIDIA", ov::nvidia_gpu::use_cuda_graph(false));
            std::cout << core.get_property("NVIDIA", ov::nvidia_gpu::use_cuda_graph);
        }"""
    includes = [f"-I{OPENVINO}/include", f"-I{own_library().parent}/include"]
    library = next(OPENVINO.glob("libs/libopenvino.so.*"))
    assert build_and_run(tmp_path, code, *includes, library, f"-Wl,-rpath,{library.parent}") == b"0"


def test_wheel_serves_every_python_and_pins_openvino():
    wheel = next(importlib.metadata.distributions(name="openvino-nvidia"), None)
    if wheel is None:
        pytest.skip("the plugin was installed by CMake, not from a wheel")
    assert re.search(r"^Tag: py3-none-\w*linux", wheel.read_text("WHEEL"), re.MULTILINE)
    assert f"openvino=={OPENVINO_RELEASE}" in wheel.requires
    assert wheel.metadata["Requires-Python"] == ">=3.10"
    assert own_library().with_name("py.typed").exists()
