// NVRTC's entry points. The real library compiles, and a CUBIN holds its PTX.
#include "core/files.h"
#include "core/handles.h"
#include "driver/cubin.h"
#include "nvrtc/compiler.h"

#include <algorithm>
#include <cstring>
#include <nvrtc.h>

using namespace sim;

namespace {

struct Program {
    Sources sources;
    Compilation result;
};

using Programs = Handles<Program, NVRTC_ERROR_INVALID_PROGRAM>;

template <class Body> nvrtcResult nvrtc_call(const char* name, const Body& body) {
    return api_call(name, NVRTC_ERROR_OUT_OF_MEMORY, body);
}

const std::string& ptx_of(nvrtcProgram handle) {
    const Compilation& result = Programs::get(handle).result;
    require(result.status == NVRTC_SUCCESS, NVRTC_ERROR_INVALID_PROGRAM,
            "the program has not compiled");
    return result.ptx;
}

// Empty for a virtual architecture, as the manual says.
std::string cubin_of(nvrtcProgram handle) {
    const std::vector<std::string>& options = Programs::get(handle).sources.options;
    const bool is_real = std::any_of(options.begin(), options.end(), [](const std::string& option) {
        return option.find("=sm_") != std::string::npos;
    });
    return is_real ? text(cubin_mark, ptx_of(handle), '\0') : "";
}

int count_kernels(const std::string& ptx) {
    int kernels = 0;
    for (size_t at = 0; (at = ptx.find(".entry ", at)) != std::string::npos; ++at)
        ++kernels;
    return kernels;
}

} // namespace

nvrtcResult nvrtcVersion(int* major, int* minor) {
    return nvrtc_call("nvrtcVersion", [&] { REAL_NVRTC(nvrtcVersion)(major, minor); });
}

nvrtcResult nvrtcGetNumSupportedArchs(int* count) {
    return nvrtc_call("nvrtcGetNumSupportedArchs",
                      [&] { REAL_NVRTC(nvrtcGetNumSupportedArchs)(count); });
}

nvrtcResult nvrtcGetSupportedArchs(int* list) {
    return nvrtc_call("nvrtcGetSupportedArchs", [&] { REAL_NVRTC(nvrtcGetSupportedArchs)(list); });
}

const char* nvrtcGetErrorString(nvrtcResult status) {
    return REAL_NVRTC(nvrtcGetErrorString)(status);
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram* handle, const char* source, const char* name,
                               int header_count, const char* const* headers,
                               const char* const* header_names) {
    return nvrtc_call("nvrtcCreateProgram", [&] {
        require(source && (header_count == 0 || (header_count > 0 && headers && header_names)),
                NVRTC_ERROR_INVALID_INPUT, "the source or the headers are null");
        Program program{{name ? name : "default_program", source, {}, {}}, {}};
        for (int i = 0; i < header_count; ++i)
            program.sources.headers[header_names[i]] = headers[i];
        Programs::create(handle, std::move(program));
    });
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* handle) {
    return nvrtc_call("nvrtcDestroyProgram", [&] {
        Programs::destroy(handle ? *handle : nullptr);
        *handle = nullptr;
    });
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram handle, int option_count, const char* const* spelled) {
    std::shared_ptr<Program> program;
    const nvrtcResult status = nvrtc_call("nvrtcCompileProgram", [&] {
        program = Programs::share(handle);
        program->sources.options.assign(spelled, spelled + option_count);
    });
    if (status != NVRTC_SUCCESS)
        return status;

    // Outside the lock, so that threads compile in parallel.
    const Compilation& result = program->result = compile(program->sources);
    // A warning is one too.
    if (!result.log.empty())
        report_violation(result.log);
    if (result.status != NVRTC_SUCCESS)
        return result.status;
    record("programs", program->sources.json());
    const std::lock_guard lock(global_lock());
    ++counter("programs_compiled");
    counter("kernels_compiled") += count_kernels(result.ptx);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram handle, size_t* size) {
    return nvrtc_call("nvrtcGetProgramLogSize",
                      [&] { *size = Programs::get(handle).result.log.size() + 1; });
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram handle, char* log) {
    return nvrtc_call("nvrtcGetProgramLog",
                      [&] { std::strcpy(log, Programs::get(handle).result.log.c_str()); });
}

nvrtcResult nvrtcGetPTXSize(nvrtcProgram handle, size_t* size) {
    return nvrtc_call("nvrtcGetPTXSize", [&] { *size = ptx_of(handle).size() + 1; });
}

nvrtcResult nvrtcGetPTX(nvrtcProgram handle, char* ptx) {
    return nvrtc_call("nvrtcGetPTX", [&] { std::strcpy(ptx, ptx_of(handle).c_str()); });
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram handle, size_t* size) {
    return nvrtc_call("nvrtcGetCUBINSize", [&] { *size = cubin_of(handle).size(); });
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram handle, char* image) {
    return nvrtc_call("nvrtcGetCUBIN", [&] { cubin_of(handle).copy(image, std::string::npos); });
}
