// The kernels of one model. Identical ones are compiled once, and many in one call of NVRTC.
#pragma once

#include <map>

#include "codegen/source_text.hpp"
#include "cuda/compiler.hpp"
#include "cuda/driver.hpp"

namespace ov::nvidia_gpu {

struct Kernel {
    std::string name;
    int threads, shared_bytes, cluster;
    /// Null until the set is built.
    CUfunction function = nullptr;
    /// False where the GPU has no room for one of its clusters.
    bool fits = true;

    void load(CUmodule module);
    /// Each word is a parameter, or all of them together are the only one. Launched `ahead`, it may
    /// start before the kernel that it follows has ended.
    void launch(int64_t blocks, std::vector<uint64_t>& arguments, CUstream stream,
                bool ahead) const;
};

/// Machine code, and the names of the kernels in it.
struct Binary {
    std::string image;
    std::vector<std::string> kernels;
};

class KernelSet {
public:
    explicit KernelSet(int architecture);

    /// A hash of the source and of all headers, so equal names mean equal kernels.
    std::string name(const KernelSource& source) const;
    /// A program for NVRTC or nvcc. The kernels have the same header.
    std::string program_text(const std::vector<KernelSource>& sources) const;
    /// Machine code for this GPU, which `build` takes instead of compiling its kernels again.
    void offer(Binary binary);
    /// The machine code in use, apart from that which was built with the plugin.
    std::vector<Binary> binaries();
    std::vector<KernelSource> sources();

    const Kernel& add(const KernelSource& source);
    /// Compiles and loads the kernels added since the last call.
    void build();

    /// Why the driver refused the prebuilt kernels, if it did.
    std::string prebuilt_failure;
    /// Held by whoever adds to the set, or to its model's graph, after the model has loaded.
    std::recursive_mutex late_additions;

private:
    using Missing = std::map<std::string, std::pair<const KernelSource*, Kernel*>>;

    /// Takes those that nvcc built, unless the driver has no use for its machine code.
    void load_prebuilt(Missing& missing);

    int architecture_;
    size_t headers_hash_;
    std::vector<Binary> offered_;
    std::vector<Binary> loaded_;
    std::map<KernelSource, Kernel> kernels_;
    std::vector<cuda::Owned<CUmodule>> modules_;
};

} // namespace ov::nvidia_gpu
