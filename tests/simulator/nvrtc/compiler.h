// NVIDIA's own NVRTC, which SIMULATOR_NVRTC names.
#pragma once

#include <map>
#include <nvrtc.h>
#include <string>
#include <vector>

// One of its functions.
#define REAL_NVRTC(name) reinterpret_cast<decltype(&name)>(sim::real_nvrtc_symbol(#name))

namespace sim {

void* real_nvrtc_symbol(const char* name);

struct Sources {
    std::string name;
    std::string main;
    std::map<std::string, std::string> headers;
    std::vector<std::string> options;

    std::string json() const;
};

struct Compilation {
    nvrtcResult status = NVRTC_ERROR_INVALID_PROGRAM;
    std::string ptx{};
    std::string log{};
};

// Thread-safe. A program that compiles without a word is cached on disk.
Compilation compile(const Sources& sources);

} // namespace sim
