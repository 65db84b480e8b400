#include "cuda/compiler.hpp"

#include <dlfcn.h>
#include <nvrtc.h>

#include <openvino/core/except.hpp>

#include "cuda/library.hpp"

#define NVRTC_CALL(name, ...) check(NVIDIA_FUNCTION(nvrtc, name)(__VA_ARGS__), #name)

namespace ov::nvidia_gpu::cuda {
namespace {

Library open_nvrtc() {
    const Library library("NVRTC", "libnvrtc.so.13", "cu13",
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

const Library& nvrtc() {
    static const Library library = open_nvrtc();
    return library;
}

void check(nvrtcResult result, const char* call, const std::string& log = "") {
    if (result != NVRTC_SUCCESS)
        OPENVINO_THROW(call, " failed with ", NVIDIA_FUNCTION(nvrtc, nvrtcGetErrorString)(result),
                       "\n", log);
}

} // namespace

std::string compile_cubin(const std::string& source, const Includes& includes, int architecture) {
    nvrtcProgram program;
    NVRTC_CALL(nvrtcCreateProgram, &program, source.c_str(), "kernels.cu", includes.names.size(),
               includes.texts.data(), includes.names.data());
    const Owned<nvrtcProgram> owner(
        program, [](nvrtcProgram p) { NVIDIA_FUNCTION(nvrtc, nvrtcDestroyProgram)(&p); });

    const std::string target = "--gpu-architecture=sm_" + std::to_string(architecture);
    const char* options[] = {target.c_str(), "--std=c++17"};
    const nvrtcResult result =
        NVIDIA_FUNCTION(nvrtc, nvrtcCompileProgram)(program, std::size(options), options);
    size_t size = 0;
    if (result != NVRTC_SUCCESS) {
        NVRTC_CALL(nvrtcGetProgramLogSize, program, &size);
        std::string log(size, '\0');
        NVRTC_CALL(nvrtcGetProgramLog, program, log.data());
        check(result, "nvrtcCompileProgram", log.c_str());
    }
    NVRTC_CALL(nvrtcGetCUBINSize, program, &size);
    std::string cubin(size, '\0');
    NVRTC_CALL(nvrtcGetCUBIN, program, cubin.data());
    return cubin;
}

} // namespace ov::nvidia_gpu::cuda
