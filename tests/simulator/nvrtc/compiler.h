// Compiles CUDA source for the host with g++.
#pragma once

#include "driver/cubin.h"

#include <map>
#include <optional>
#include <vector>

namespace sim {

struct Sources {
    std::string name;
    std::string main;
    std::map<std::string, std::string> headers;
    std::vector<std::string> options;

    std::string json() const;
};

struct Compilation {
    std::optional<Cubin> cubin;
    std::string log;
    int kernels = 0;
};

// `definitions` are -D and -U options. Thread-safe, and cached on disk by the sources' hash.
Compilation compile(const Sources& sources, int architecture,
                    const std::vector<std::string>& definitions);

} // namespace sim
