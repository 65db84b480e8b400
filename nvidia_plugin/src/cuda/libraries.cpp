#include "cuda/library.hpp"

#include <cuda.h>
#include <dlfcn.h>
#include <fnmatch.h>
#include <nvrtc.h>

#include <openvino/core/except.hpp>
#include <vector>

namespace ov::nvidia_gpu::cuda {
namespace {

struct Wheel {
    const char* soname;
    const char* folder;
    const char* requirement;
};

#if CUDA_VERSION >= 13000
constexpr int oldest_architecture = 75;
constexpr auto older_gpus = " For Pascal and Volta, build the plugin with CUDA_MAJOR=12.";
constexpr auto install_driver =
    "Install NVIDIA driver 580 or later. In a container, pass the GPU in with `--gpus all`.";
constexpr auto older_drivers = " For drivers from 525, build the plugin with CUDA_MAJOR=12.";
constexpr Wheel nvrtc_wheel{"libnvrtc.so.13", "nvidia/cu13", "nvidia-cuda-nvrtc==13.*"};
constexpr Wheel cublas_wheel{"libcublasLt.so.13", "nvidia/cu13", "nvidia-cublas==13.*"};
constexpr Wheel cudnn_wheel{"libcudnn.so.9", "nvidia/cudnn", "nvidia-cudnn-cu13==9.*"};
constexpr Wheel cutensor_wheel{"libcutensor.so.2", "cutensor", "cutensor-cu13==2.*"};
#else
constexpr int oldest_architecture = 60;
constexpr auto older_gpus = "";
constexpr auto install_driver =
    "Install NVIDIA driver 525 or later. In a container, pass the GPU in with `--gpus all`.";
constexpr auto older_drivers = "";
constexpr Wheel nvrtc_wheel{"libnvrtc.so.12", "nvidia/cuda_nvrtc", "nvidia-cuda-nvrtc-cu12"};
constexpr Wheel cublas_wheel{"libcublasLt.so.12", "nvidia/cublas", "nvidia-cublas-cu12"};
constexpr Wheel cudnn_wheel{"libcudnn.so.9", "nvidia/cudnn", "nvidia-cudnn-cu12==9.10.*"};
constexpr Wheel cutensor_wheel{"libcutensor.so.2", "cutensor", "cutensor-cu12==2.*"};
#endif

Library open(const std::string& title, const Wheel& wheel) {
    return {title, wheel.soname, wheel.folder,
            std::string("Install it with `pip install \"") + wheel.requirement + "\"`."};
}

Library open_nvrtc() {
    const Library library = open("NVRTC", nvrtc_wheel);
    // The wheel's NVRTC finds the builtins library beside it only if that is already loaded. A
    // system's copy finds its own, so a miss is no error.
    int major = 0, minor = 0;
    reinterpret_cast<decltype(&nvrtcVersion)>(library.symbol("nvrtcVersion"))(&major, &minor);
    const std::string builtins =
        "libnvrtc-builtins.so." + std::to_string(major) + "." + std::to_string(minor);
    dlopen(library.path().replace_filename(builtins).c_str(), RTLD_NOW);
    return library;
}

Library open_cudnn() {
    // cuDNN aborts the process if it cannot find this.
    cublas();
    const Library library = open("cuDNN", cudnn_wheel);
    // It opens its parts by their bare names, and would take another cuDNN's from LD_LIBRARY_PATH.
    // The other parts need these two, so they come first.
    const std::filesystem::path folder = library.path().parent_path();
    std::vector<std::filesystem::path> parts{folder / "libcudnn_graph.so.9",
                                             folder / "libcudnn_ops.so.9"};
    for (const auto& entry : std::filesystem::directory_iterator(folder))
        if (fnmatch("libcudnn_*.so.9", entry.path().filename().c_str(), 0) == 0)
            parts.push_back(entry.path());
    for (const auto& part : parts)
        dlopen(part.c_str(), RTLD_NOW);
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
    static const Library library = open("cuBLASLt", cublas_wheel);
    return library;
}

const Library& cudnn() {
    static const Library library = open_cudnn();
    return library;
}

const Library& cutensor() {
    static const Library library = open("cuTENSOR", cutensor_wheel);
    return library;
}

bool has_cutensor() {
    try {
        cutensor();
        return true;
    } catch (const ov::Exception&) {
        return false;
    }
}

void check_driver_version(int version) {
    if (version / 1000 < CUDA_VERSION / 1000)
        OPENVINO_THROW("The NVIDIA driver supports CUDA ", version / 1000, ", and CUDA ",
                       CUDA_VERSION / 1000, " is needed. ", install_driver, older_drivers);
}

void check_architecture(const std::string& gpu, int architecture) {
    if (architecture < oldest_architecture)
        OPENVINO_THROW("CUDA ", CUDA_VERSION / 1000, " needs a GPU of compute capability ",
                       oldest_architecture / 10, ".", oldest_architecture % 10, " or later, and ",
                       gpu, " has ", architecture / 10, ".", architecture % 10, ".", older_gpus);
}

} // namespace ov::nvidia_gpu::cuda
