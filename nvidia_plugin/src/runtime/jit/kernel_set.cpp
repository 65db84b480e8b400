#include "runtime/jit/kernel_set.hpp"

#include <atomic>
#include <fstream>
#include <future>
#include <openvino/core/except.hpp>
#include <thread>

namespace ov::nvidia_gpu {
namespace {

#ifdef CUDA_KERNEL_PRINT_LOG
constexpr std::string_view prologue = R"(    if (blockIdx.x == 0 && threadIdx.x == 0)
        printf("%s: %u blocks of %u threads\n", __func__, gridDim.x, blockDim.x);
)";
#else
constexpr std::string_view prologue = "";
#endif

/// The CUBIN that nvcc built with the plugin and that best fits the architecture, or nothing.
std::string prebuilt_cubin(int architecture) {
    // Machine code also runs on the later minor versions of its major one.
    for (int built = architecture; built / 10 == architecture / 10; --built) {
        const std::string name = "sm_" + std::to_string(built) + ".cubin";
        if (std::ifstream file{cuda::plugin_folder() / "kernels" / name, std::ios::binary})
            return text(file.rdbuf());
    }
    return {};
}

/// Calls `use` with the configuration of a launch.
template <class Use>
void configure(const Kernel& kernel, unsigned blocks, CUstream stream, bool ahead, const Use& use) {
    CUlaunchAttribute attributes[2] = {};
    unsigned count = 0;
    if (kernel.cluster > 1) {
        attributes[count].id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
        attributes[count++].value.clusterDim = {unsigned(kernel.cluster), 1, 1};
    }
    if (ahead) {
        attributes[count].id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
        attributes[count++].value.programmaticStreamSerializationAllowed = 1;
    }
    use(CUlaunchConfig{blocks, 1, 1, unsigned(kernel.threads), 1, 1, unsigned(kernel.shared_bytes),
                       stream, attributes, count});
}

} // namespace

void Kernel::load(CUmodule module) {
    CUfunction found;
    CUDA_CALL(cuModuleGetFunction, &found, module, name.c_str());
    if (shared_bytes != 0)
        CUDA_CALL(cuFuncSetAttribute, found, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                  shared_bytes);
    if (cluster > 1)
        configure(*this, cluster, nullptr, false, [&](const CUlaunchConfig& config) {
            int clusters = 0;
            fits = CUDA_FUNCTION(cuOccupancyMaxActiveClusters)(&clusters, found, &config) ==
                       CUDA_SUCCESS &&
                   clusters > 0;
        });
    function = found;
}

void Kernel::launch(int64_t blocks, std::vector<uint64_t>& arguments, CUstream stream,
                    bool ahead) const {
    OPENVINO_ASSERT(blocks <= INT32_MAX, "A tensor needs ", blocks, " blocks, too many for a GPU.");
    std::vector<void*> pointers;
    for (uint64_t& argument : arguments)
        pointers.push_back(&argument);
    configure(*this, blocks, stream, ahead, [&](const CUlaunchConfig& config) {
        CUDA_CALL(cuLaunchKernelEx, &config, function, pointers.data(), nullptr);
    });
}

KernelSet::KernelSet(int architecture)
    : architecture_(architecture), headers_hash_(prologue.size()) {
    for (const char* text : cuda::kernel_headers.texts)
        headers_hash_ = mix_hash(headers_hash_, std::hash<std::string_view>{}(text));
}

std::string KernelSet::name(const KernelSource& source) const {
    size_t hash = mix_hash(headers_hash_, source.threads);
    for (const std::string* text : {&source.header, &source.parameters, &source.body})
        hash = mix_hash(hash, std::hash<std::string>{}(*text));
    return "kernel_" + std::to_string(hash);
}

std::string KernelSet::program_text(const std::vector<KernelSource>& sources) const {
    std::string text = "#include \"" + sources.at(0).header + "\"\n";
    // Asking for only one block on each multiprocessor keeps ptxas from spilling to fit more.
    for (const KernelSource& source : sources)
        text += "\nextern \"C\" __global__ void __launch_bounds__(" +
                std::to_string(source.threads) + ", 1) " + name(source) + "(" + source.parameters +
                ") {\n" + (source.waits ? "" : "    wait_for_earlier_kernels();\n") +
                std::string(prologue) + source.body + "}\n";
    return text;
}

void KernelSet::offer(Binary binary) { offered_.push_back(std::move(binary)); }

std::vector<Binary> KernelSet::binaries() {
    const std::lock_guard lock(late_additions);
    return loaded_;
}

std::vector<KernelSource> KernelSet::sources() {
    const std::lock_guard lock(late_additions);
    return each(kernels_, [&](const auto& entry) { return entry.first; });
}

const Kernel& KernelSet::add(const KernelSource& source) {
    return kernels_
        .try_emplace(source,
                     Kernel{name(source), source.threads, source.shared_bytes, source.cluster})
        .first->second;
}

void KernelSet::load_prebuilt(Missing& missing) {
    const std::string image = missing.empty() ? "" : prebuilt_cubin(architecture_);
    // The names are in the image's table of symbols.
    std::vector<std::string> found;
    for (const auto& entry : missing)
        if (image.find(entry.first + '\0') != std::string::npos)
            found.push_back(entry.first);
    if (found.empty())
        return;
    CUmodule module = nullptr;
    const CUresult result = CUDA_FUNCTION(cuModuleLoadData)(&module, image.data());
    if (result == CUDA_ERROR_NO_BINARY_FOR_GPU || result == CUDA_ERROR_INVALID_IMAGE) {
        prebuilt_failure = cuda::describe(result, "cuModuleLoadData");
        return;
    }
    cuda::check(result, "cuModuleLoadData");
    modules_.emplace_back(module, CUDA_FUNCTION(cuModuleUnload));
    for (const std::string& kernel : found) {
        missing.at(kernel).second->load(module);
        missing.erase(kernel);
    }
}

void KernelSet::build() {
    Missing missing;
    for (auto& [source, kernel] : kernels_)
        if (!kernel.function)
            missing[kernel.name] = {&source, &kernel};
    const auto load = [&](const Binary& binary) {
        CUmodule module = nullptr;
        for (const std::string& kernel : binary.kernels) {
            const auto wanted = missing.find(kernel);
            if (wanted == missing.end())
                continue;
            if (!module) {
                CUDA_CALL(cuModuleLoadData, &module, binary.image.data());
                modules_.emplace_back(module, CUDA_FUNCTION(cuModuleUnload));
                loaded_.push_back(binary);
            }
            wanted->second.second->load(module);
            missing.erase(wanted);
        }
    };
    std::for_each(offered_.begin(), offered_.end(), load);
    load_prebuilt(missing);

    std::map<std::string, std::vector<KernelSource>> by_header;
    for (const auto& entry : missing)
        by_header[entry.second.first->header].push_back(*entry.second.first);
    std::vector<std::vector<KernelSource>> batches;
    for (const auto& [header, list] : by_header) {
        // One call of NVRTC has a fixed cost of several small kernels, or of one product.
        const size_t batch_size = list[0].waits ? 3 : 12;
        for (size_t k = 0; k < list.size(); k += batch_size)
            batches.push_back(part(list, k, k + batch_size));
    }

    std::vector<Binary> compiled(batches.size());
    std::atomic<size_t> next = 0;
    const auto compile_batches = [&] {
        for (size_t k; (k = next++) < batches.size();) {
            compiled[k].image = cuda::compile(program_text(batches[k]), architecture_);
            for (const KernelSource& source : batches[k])
                compiled[k].kernels.push_back(name(source));
        }
    };
    std::vector<std::future<void>> helpers;
    while (helpers.size() + 1 <
           std::min<size_t>(batches.size(), std::thread::hardware_concurrency()))
        helpers.push_back(std::async(std::launch::async, compile_batches));
    compile_batches();
    for (auto& helper : helpers)
        helper.get();
    std::for_each(compiled.begin(), compiled.end(), load);
}

} // namespace ov::nvidia_gpu
