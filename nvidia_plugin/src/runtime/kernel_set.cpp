#include "runtime/kernel_set.hpp"

#include <atomic>
#include <future>
#include <openvino/core/except.hpp>
#include <thread>

namespace ov::nvidia_gpu {
namespace {

/// Kernels that go through NVRTC together. A call has a fixed cost of several small kernels.
struct Batch {
    std::string source;
    std::vector<Kernel*> kernels;
    std::string cubin;
};

std::string kernel_name(size_t position) { return "kernel_" + std::to_string(position); }

} // namespace

void Kernel::launch(int64_t blocks, void** arguments, CUstream stream) const {
    OPENVINO_ASSERT(blocks <= INT32_MAX, "A tensor needs ", blocks, " blocks, too many for a GPU.");
    CUDA_CALL(cuLaunchKernel, function, blocks, 1, 1, threads, 1, 1, 0, stream, arguments, nullptr);
}

const Kernel& KernelSet::add(const KernelSource& source) {
    return kernels_.try_emplace(source, Kernel{source.threads}).first->second;
}

void KernelSet::build() {
    constexpr size_t batch_size = 12;
    std::vector<Batch> batches;
    std::map<std::string, size_t> open_batch;
    for (auto& [source, kernel] : kernels_) {
        if (kernel.function)
            continue;
        const auto open = open_batch.find(source.header);
        if (open == open_batch.end() || batches[open->second].kernels.size() == batch_size) {
            open_batch[source.header] = batches.size();
            batches.push_back({"#include \"" + source.header + "\"\n", {}, {}});
        }
        Batch& batch = batches[open_batch[source.header]];
        batch.source += "\nextern \"C\" __global__ void __launch_bounds__(" +
                        std::to_string(source.threads) + ") " + kernel_name(batch.kernels.size()) +
                        "(" + source.parameters + ") {\n" + source.body + "}\n";
        batch.kernels.push_back(&kernel);
    }

    std::atomic<size_t> next = 0;
    const auto compile_batches = [&] {
        for (size_t k; (k = next++) < batches.size();)
            batches[k].cubin = cuda::compile_cubin(batches[k].source, includes_, architecture_);
    };
    std::vector<std::future<void>> helpers;
    while (helpers.size() + 1 <
           std::min<size_t>(batches.size(), std::thread::hardware_concurrency()))
        helpers.push_back(std::async(std::launch::async, compile_batches));
    compile_batches();
    for (auto& helper : helpers)
        helper.get();

    for (const Batch& batch : batches) {
        CUmodule module;
        CUDA_CALL(cuModuleLoadData, &module, batch.cubin.data());
        modules_.emplace_back(module, CUDA_FUNCTION(cuModuleUnload));
        for (size_t k = 0; k < batch.kernels.size(); ++k)
            CUDA_CALL(cuModuleGetFunction, &batch.kernels[k]->function, module,
                      kernel_name(k).c_str());
    }
}

} // namespace ov::nvidia_gpu
