#include "cuda/compiler.hpp"

#include <nvrtc.h>

#include <openvino/core/except.hpp>

#include "cuda/libraries.hpp"

#define NVRTC_CALL(name, ...) check(NVIDIA_FUNCTION(nvrtc, name)(__VA_ARGS__), #name)

namespace ov::nvidia_gpu::cuda {
namespace {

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
