#include "cuda/compiler.hpp"

#include <nvrtc.h>

#include <algorithm>
#include <openvino/core/except.hpp>

#include "cuda/library.hpp"

#define NVRTC_CALL(name, ...) check(NVIDIA_FUNCTION(nvrtc, name)(__VA_ARGS__), #name)

namespace ov::nvidia_gpu::cuda {
namespace {

void check(nvrtcResult result, const char* call, const std::string& log = "") {
    if (result != NVRTC_SUCCESS)
        OPENVINO_THROW(call, " failed with ", NVIDIA_FUNCTION(nvrtc, nvrtcGetErrorString)(result),
                       "\n", log);
}

/// The latest architecture that NVRTC knows and that is not later than the GPU's.
int nearest_known(int architecture) {
    int count = 0;
    NVRTC_CALL(nvrtcGetNumSupportedArchs, &count);
    std::vector<int> ascending(count);
    NVRTC_CALL(nvrtcGetSupportedArchs, ascending.data());
    const auto later = std::upper_bound(ascending.begin(), ascending.end(), architecture);
    if (later == ascending.begin())
        OPENVINO_THROW(nvrtc().path().string(), " no longer compiles for sm_", architecture,
                       ". Install an older release of NVRTC.");
    return *(later - 1);
}

} // namespace

std::string compile(const std::string& source, int architecture) {
    const int known = nearest_known(architecture);
    // Machine code also runs on the later minor versions of its major one.
    const bool to_machine_code = known / 10 == architecture / 10;
    nvrtcProgram program;
    NVRTC_CALL(nvrtcCreateProgram, &program, source.c_str(), "kernels.cu",
               kernel_headers.names.size(), kernel_headers.texts.data(),
               kernel_headers.names.data());
    const Owned<nvrtcProgram> owner(
        program, [](nvrtcProgram p) { NVIDIA_FUNCTION(nvrtc, nvrtcDestroyProgram)(&p); });

    const std::string target = std::string("--gpu-architecture=") +
                               (to_machine_code ? "sm_" : "compute_") + std::to_string(known);
    // The compiler would fuse a multiplication into an addition in one place and not in another, so
    // two passes over a row would disagree. Kernels that want a fused one call `fma`.
    // Older releases take a generic lambda for a function of the host, unless they are told.
    const char* options[] = {target.c_str(), "--std=c++17", "--fmad=false",
                             "--device-as-default-execution-space"};
    const nvrtcResult result =
        NVIDIA_FUNCTION(nvrtc, nvrtcCompileProgram)(program, std::size(options), options);
    size_t size = 0;
    if (result != NVRTC_SUCCESS) {
        NVRTC_CALL(nvrtcGetProgramLogSize, program, &size);
        std::string log(size, '\0');
        NVRTC_CALL(nvrtcGetProgramLog, program, log.data());
        check(result, "nvrtcCompileProgram", log.c_str());
    }
    to_machine_code ? NVRTC_CALL(nvrtcGetCUBINSize, program, &size)
                    : NVRTC_CALL(nvrtcGetPTXSize, program, &size);
    std::string image(size, '\0');
    to_machine_code ? NVRTC_CALL(nvrtcGetCUBIN, program, image.data())
                    : NVRTC_CALL(nvrtcGetPTX, program, image.data());
    return image;
}

} // namespace ov::nvidia_gpu::cuda
