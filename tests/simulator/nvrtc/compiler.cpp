#include "nvrtc/compiler.h"

#include "core/call.h"
#include "core/files.h"

#include <dlfcn.h>
#include <fstream>
#include <iostream>

namespace fs = std::filesystem;

namespace sim {
namespace {

struct RealNvrtc {
    void* handle;
    // Tells releases apart in the cache.
    std::string identity;

    RealNvrtc() {
        const char* path = std::getenv("SIMULATOR_NVRTC");
        handle = path ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : nullptr;
        if (!handle) {
            std::cerr << "CUDA simulator: SIMULATOR_NVRTC must be the path of NVIDIA's libnvrtc\n";
            std::abort();
        }
        int major = 0, minor = 0;
        reinterpret_cast<decltype(&nvrtcVersion)>(dlsym(handle, "nvrtcVersion"))(&major, &minor);
        identity = text(major, '.', minor, '-', fs::file_size(path));
        // It finds its builtins only if they are loaded first.
        const std::string builtins = text("libnvrtc-builtins.so.", major, '.', minor);
        dlopen(fs::path(path).replace_filename(builtins).c_str(), RTLD_NOW | RTLD_LOCAL);
    }
};

const RealNvrtc& real_nvrtc() {
    static const RealNvrtc& library = *new RealNvrtc;
    return library;
}

std::string read_text(nvrtcProgram program, nvrtcResult (*get_size)(nvrtcProgram, size_t*),
                      nvrtcResult (*get)(nvrtcProgram, char*)) {
    size_t size = 1;
    get_size(program, &size);
    std::string content(size, '\0');
    get(program, content.data());
    return content.c_str();
}

// For a real architecture this runs ptxas too, which has the last word on a kernel's limits.
Compilation run_nvrtc(const Sources& sources) {
    std::vector<const char*> names, headers, options;
    for (const auto& [name, content] : sources.headers) {
        names.push_back(name.c_str());
        headers.push_back(content.c_str());
    }
    for (const std::string& option : sources.options)
        options.push_back(option.c_str());
    nvrtcProgram program;
    REAL_NVRTC(nvrtcCreateProgram)(&program, sources.main.c_str(), sources.name.c_str(),
                                   headers.size(), headers.data(), names.data());
    Compilation result{REAL_NVRTC(nvrtcCompileProgram)(program, options.size(), options.data())};
    result.log =
        read_text(program, REAL_NVRTC(nvrtcGetProgramLogSize), REAL_NVRTC(nvrtcGetProgramLog));
    if (result.status == NVRTC_SUCCESS)
        result.ptx = read_text(program, REAL_NVRTC(nvrtcGetPTXSize), REAL_NVRTC(nvrtcGetPTX));
    REAL_NVRTC(nvrtcDestroyProgram)(&program);
    return result;
}

} // namespace

void* real_nvrtc_symbol(const char* name) { return dlsym(real_nvrtc().handle, name); }

std::string Sources::json() const {
    std::string header_list, option_list;
    for (const auto& [header, content] : headers)
        header_list +=
            text(header_list.empty() ? "" : ",", json_string(header), ':', json_string(content));
    for (const std::string& option : options)
        option_list += text(option_list.empty() ? "" : ",", json_string(option));
    return text(R"({"name":)", json_string(name), R"(,"source":)", json_string(main),
                R"(,"headers":{)", header_list, R"(},"options":[)", option_list, "]}");
}

Compilation compile(const Sources& sources) {
    const fs::path cached =
        cache_folder() / "ptx" / real_nvrtc().identity / (digest(sources.json()) + ".ptx");
    const char* disabled = std::getenv("CUDA_CACHE_DISABLE");
    if (std::ifstream file{cached}; file && !(disabled && *disabled == '1'))
        return {NVRTC_SUCCESS, text(file.rdbuf())};
    const Compilation result = run_nvrtc(sources);
    if (result.status == NVRTC_SUCCESS && result.log.empty())
        write_whole(cached, result.ptx);
    return result;
}

} // namespace sim
