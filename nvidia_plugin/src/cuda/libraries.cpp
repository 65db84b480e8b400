#include "cuda/libraries.hpp"

#include <cuda.h>
#include <dlfcn.h>
#include <nvrtc.h>

#include <openvino/core/except.hpp>

namespace ov::nvidia_gpu::cuda {
namespace {

constexpr auto install_driver =
    "Install NVIDIA driver 580 or later. In a container, pass the GPU in with `--gpus all`.";

Library open_nvrtc() {
    const Library library("NVRTC", "libnvrtc.so.13", "nvidia/cu13",
                          "Install it with `pip install \"nvidia-cuda-nvrtc==13.*\"`.");
    // The wheel's NVRTC finds the builtins library beside it only if that is already loaded. A
    // system's copy finds its own, so a miss is no error.
    int major = 0, minor = 0;
    reinterpret_cast<decltype(&nvrtcVersion)>(library.symbol("nvrtcVersion"))(&major, &minor);
    const std::string builtins =
        "libnvrtc-builtins.so." + std::to_string(major) + "." + std::to_string(minor);
    dlopen(library.path().replace_filename(builtins).c_str(), RTLD_NOW);
    return library;
}

} // namespace

const Library& driver() {
    static const Library library("the NVIDIA driver", "libcuda.so.1", "", install_driver);
    return library;
}

const Library& nvrtc() {
    static const Library library = open_nvrtc();
    return library;
}

const Library& cublas() {
    static const Library library("cuBLASLt", "libcublasLt.so.13", "nvidia/cu13",
                                 "Install it with `pip install \"nvidia-cublas==13.*\"`.");
    return library;
}

const Library& cudnn() {
    static const Library library("cuDNN", "libcudnn.so.9", "nvidia/cudnn",
                                 "Install it with `pip install \"nvidia-cudnn-cu13==9.*\"`.");
    return library;
}

const Library& cutensor() {
    static const Library library("cuTENSOR", "libcutensor.so.2", "cutensor",
                                 "Install it with `pip install \"cutensor-cu13==2.*\"`.");
    return library;
}

void check_driver_version(int version) {
    if (version / 1000 < CUDA_VERSION / 1000)
        OPENVINO_THROW("The NVIDIA driver supports CUDA ", version / 1000, ", and CUDA ",
                       CUDA_VERSION / 1000, " is needed. ", install_driver);
}

void check_architecture(const std::string& gpu, int architecture) {
    if (architecture < 75)
        OPENVINO_THROW("CUDA 13 needs a GPU of compute capability 7.5 or later, and ", gpu, " has ",
                       architecture / 10.0, ".");
}

} // namespace ov::nvidia_gpu::cuda
