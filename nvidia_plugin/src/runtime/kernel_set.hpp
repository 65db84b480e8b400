// The kernels of one model. Identical ones are compiled once, and many in one call of NVRTC.
#pragma once

#include <map>
#include <tuple>

#include "cuda/compiler.hpp"
#include "cuda/driver.hpp"

namespace ov::nvidia_gpu {

struct KernelSource {
    /// The embedded header that declares what the body calls.
    std::string header;
    int threads;
    std::string parameters;
    std::string body;

    bool operator<(const KernelSource& other) const {
        return std::tie(body, parameters, threads, header) <
               std::tie(other.body, other.parameters, other.threads, other.header);
    }
};

struct Kernel {
    int threads = 0;
    /// Null until the set is built.
    CUfunction function = nullptr;

    void launch(int64_t blocks, void** arguments, CUstream stream) const;
};

class KernelSet {
public:
    KernelSet(cuda::Includes includes, int architecture)
        : includes_(std::move(includes)), architecture_(architecture) {}

    const Kernel& add(const KernelSource& source);
    /// Compiles and loads the kernels added since the last call.
    void build();

    /// Held by whoever adds to the set, or to its model's graph, after the model has loaded.
    std::recursive_mutex late_additions;

private:
    cuda::Includes includes_;
    int architecture_;
    std::map<KernelSource, Kernel> kernels_;
    std::vector<cuda::Owned<CUmodule>> modules_;
};

} // namespace ov::nvidia_gpu
