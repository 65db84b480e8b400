"""A build with build.sh, clang and a toolkit that CUDACXX names, as a C++ program then uses it."""

import os
import re
import shutil
from pathlib import Path

import openvino as ov
import pytest

from simulator import wheels
from support.builds import UNOPTIMISED, copy_source, run

pytestmark = pytest.mark.large

OPENVINO = Path(ov.__file__).parent
PROJECT = """
cmake_minimum_required(VERSION 3.25)
project(user CXX)
find_package(OpenVINO REQUIRED COMPONENTS Runtime)
find_package(openvino_nvidia REQUIRED)
add_executable(user main.cpp)
target_link_libraries(user openvino::runtime openvino_nvidia::headers)
target_compile_definitions(user PRIVATE PLUGIN="${openvino_nvidia_PLUGIN}")
"""
PROGRAM = """
#include <iostream>
#include <nvidia/properties.hpp>
#include <openvino/op/negative.hpp>
#include <openvino/openvino.hpp>
int main() {
    ov::Core core;
    core.register_plugin(PLUGIN, "BUILT");
    const auto x = std::make_shared<ov::op::v0::Parameter>(ov::element::f32, ov::Shape{1});
    const auto y = std::make_shared<ov::op::v0::Negative>(x);
    const auto model = std::make_shared<ov::Model>(y->outputs(), ov::ParameterVector{x});
    auto request = core.compile_model(model, "BUILT", ov::nvidia_gpu::use_cuda_graph(false))
                       .create_infer_request();
    *request.get_input_tensor().data<float>() = 3;
    request.infer();
    std::cout << "result " << *request.get_output_tensor().data<float>() << std::endl;
}
"""


def test_build_install_and_use_from_cpp(tmp_path):
    source, prefix, user = copy_source(tmp_path / "source tree"), tmp_path / "prefix", tmp_path
    variables = {
        "CXX": "clang++",
        "CUDACXX": shutil.which("nvcc") or str(wheels.find("cu13/bin/nvcc")),
        "OPENVINO_HOME": str(OPENVINO),
    }
    options = {**UNOPTIMISED, "CMAKE_CUDA_ARCHITECTURES": "86", "CUDA_KERNEL_PRINT_LOG": "ON"}
    options = [f"-D{name}={value}" for name, value in options.items()]
    log = run(source / "build.sh", "--setup", *options, **variables)
    assert "The CXX compiler identification is Clang" in log
    assert "Using the toolkit's cuda.h" in log
    assert "Using openvino" not in log
    assert "warning:" not in run(source / "build.sh", "--build", **variables)
    run("cmake", "--install", source / "build", "--prefix", prefix)
    assert os.listdir(prefix / "openvino_nvidia/kernels") == ["sm_86.cubin"]

    (user / "CMakeLists.txt").write_text(PROJECT)
    (user / "main.cpp").write_text(PROGRAM)
    run("cmake", "-S", user, "-B", user / "build", f"-DCMAKE_PREFIX_PATH={prefix};{OPENVINO}")
    run("cmake", "--build", user / "build")
    shown = run(user / "build/user", LD_LIBRARY_PATH=str(wheels.find("cu13/lib")))
    assert "result -3" in shown
    assert re.search(r"kernel_\d+: 1 blocks of \d+ threads", shown)
