// NVRTC's entry points.
#include "core/handles.h"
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

struct Options {
    int architecture = 0;
    std::vector<std::string> definitions;
};

template <class Body> nvrtcResult nvrtc_call(const char* name, const Body& body) {
    return api_call(name, NVRTC_ERROR_OUT_OF_MEMORY, body);
}

Options parse(const std::vector<std::string>& spelled) {
    Options options;
    for (const std::string& option : spelled) {
        const auto starts_with = [&](const char* prefix) { return option.rfind(prefix, 0) == 0; };
        if (starts_with("--gpu-architecture=sm_") || starts_with("-arch=sm_"))
            options.architecture = std::atoi(option.c_str() + option.find('_') + 1);
        else if (starts_with("-D") || starts_with("-U"))
            options.definitions.push_back(option);
        else
            require(option == "--std=c++17" || option == "-std=c++17" || option == "-lineinfo" ||
                        option == "--device-as-default-execution-space" ||
                        option == "-default-device",
                    NVRTC_ERROR_INVALID_OPTION, "the option ", option, " is not simulated");
    }
    constexpr int known[] = {75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121};
    require(std::count(std::begin(known), std::end(known), options.architecture),
            NVRTC_ERROR_INVALID_OPTION, "a CUBIN needs --gpu-architecture=sm_75 or later");
    return options;
}

const Cubin& cubin_of(nvrtcProgram handle) {
    const auto& cubin = Programs::get(handle).result.cubin;
    require(cubin.has_value(), NVRTC_ERROR_INVALID_PROGRAM, "the program has not compiled");
    return *cubin;
}

} // namespace

nvrtcResult nvrtcVersion(int* major, int* minor) {
    return nvrtc_call("nvrtcVersion", [&] {
        *major = 13;
        *minor = 0;
    });
}

const char* nvrtcGetErrorString(nvrtcResult status) {
#define NAME(status)                                                                               \
    case status:                                                                                   \
        return #status
    switch (status) {
        NAME(NVRTC_SUCCESS);
        NAME(NVRTC_ERROR_OUT_OF_MEMORY);
        NAME(NVRTC_ERROR_INVALID_INPUT);
        NAME(NVRTC_ERROR_INVALID_PROGRAM);
        NAME(NVRTC_ERROR_INVALID_OPTION);
        NAME(NVRTC_ERROR_COMPILATION);
        NAME(NVRTC_ERROR_BUILTIN_OPERATION_FAILURE);
        NAME(NVRTC_ERROR_INTERNAL_ERROR);
    default:
        return "NVRTC_ERROR unknown";
    }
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
    Options options;
    const nvrtcResult status = nvrtc_call("nvrtcCompileProgram", [&] {
        program = Programs::share(handle);
        program->sources.options.assign(spelled, spelled + option_count);
        options = parse(program->sources.options);
    });
    if (status != NVRTC_SUCCESS)
        return status;

    // Outside the lock, so that threads compile in parallel.
    program->result = compile(program->sources, options.architecture, options.definitions);
    if (!program->result.cubin) {
        report_violation(program->result.log);
        return NVRTC_ERROR_COMPILATION;
    }
    record("programs", program->sources.json());
    const std::lock_guard lock(global_lock());
    ++counter("programs_compiled");
    counter("kernels_compiled") += program->result.kernels;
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

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram handle, size_t* size) {
    return nvrtc_call("nvrtcGetCUBINSize", [&] { *size = sizeof cubin_of(handle); });
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram handle, char* image) {
    return nvrtc_call("nvrtcGetCUBIN",
                      [&] { std::memcpy(image, &cubin_of(handle), sizeof(Cubin)); });
}
