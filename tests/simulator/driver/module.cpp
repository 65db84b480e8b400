// Modules and kernel launches.
#include "driver/cubin.h"
#include "driver/stream.h"
#include "ptx/launch.h"

#include <cstring>
#include <elf.h>

using namespace sim;

namespace {

struct Module {
    Context* context;
    ptx::Module code;
};

struct Function {
    CUmodule module;
    ptx::Kernel kernel;
    std::string name;
    // Without opting in, a block has 48 kB with its static arrays.
    int64_t most_dynamic_bytes = (48 << 10) - static_bytes();

    int64_t static_bytes() const {
        int64_t total = 0;
        for (const ptx::Range& variable : kernel.shared_variables)
            total += variable.bytes;
        return total;
    }
};

using Modules = Handles<Module, CUDA_ERROR_INVALID_HANDLE>;

// Not `Handles`, because a client does not destroy functions: they go with their module.
auto& functions() { return immortal<std::map<CUfunction, Function>>(); }

void require_launch_limits(const Function& function, ptx::Index grid, ptx::Index block) {
    const auto within = [](ptx::Index size, ptx::Index limit) {
        return size.x - 1 < limit.x && size.y - 1 < limit.y && size.z - 1 < limit.z;
    };
    require(within(grid, {INT32_MAX, 65535, 65535}), CUDA_ERROR_INVALID_VALUE, function.name,
            " has a grid of ", grid);
    require(within(block, {1024, 1024, 64}) && block.volume() <= 1024, CUDA_ERROR_INVALID_VALUE,
            function.name, " has a block of ", block);
    require(block.volume() <= function.kernel.max_threads, CUDA_ERROR_INVALID_VALUE, function.name,
            " has a block of ", block, ", past its __launch_bounds__");
}

// The driver copies the arguments before the launch returns.
std::string copy_arguments(const Function& function, void** arguments) {
    std::string copy;
    for (const ptx::Range& parameter : function.kernel.parameters) {
        require(arguments && *arguments, CUDA_ERROR_INVALID_VALUE, function.name,
                " lacks an argument");
        copy.resize(parameter.address);
        copy.append(static_cast<const char*>(*arguments++), parameter.bytes);
    }
    return copy;
}

template <class Read> auto unless_refused(const Read& read) {
    try {
        return read();
    } catch (const ptx::Refusal& refusal) {
        violate(CUDA_ERROR_INVALID_PTX, refusal.what());
    }
}

Function& function_of(CUfunction handle) {
    require(functions().count(handle), CUDA_ERROR_INVALID_HANDLE,
            "the function is null, or its module has been unloaded");
    Function& function = functions().at(handle);
    require_owner(Modules::get(function.module).context, "the function");
    return function;
}

struct LaunchConfiguration : ptx::Configuration {
    bool is_ahead = false;
};

LaunchConfiguration read(const Function& function, const CUlaunchConfig& given) {
    LaunchConfiguration own{{{given.gridDimX, given.gridDimY, given.gridDimZ},
                             {given.blockDimX, given.blockDimY, given.blockDimZ},
                             given.sharedMemBytes}};
    require(given.sharedMemBytes <= function.most_dynamic_bytes, CUDA_ERROR_INVALID_VALUE,
            function.name, " has not opted in to ", given.sharedMemBytes,
            " bytes of shared memory");
    require_launch_limits(function, own.grid, own.block);
    for (unsigned k = 0; k < given.numAttrs; ++k) {
        const CUlaunchAttributeValue& value = given.attrs[k].value;
        require(card().architecture >= 90, CUDA_ERROR_NOT_SUPPORTED, "launch attribute ",
                given.attrs[k].id, " needs compute capability 9.0");
        if (given.attrs[k].id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION) {
            own.is_ahead = value.programmaticStreamSerializationAllowed;
            continue;
        }
        require(given.attrs[k].id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION &&
                    value.clusterDim.y * value.clusterDim.z == 1,
                CUDA_ERROR_INVALID_VALUE, "launch attribute ", given.attrs[k].id,
                " is not simulated");
        own.cluster = value.clusterDim.x;
        require(own.cluster - 1 < 8 && own.grid.x % own.cluster == 0,
                CUDA_ERROR_INVALID_CLUSTER_SIZE, "clusters of ", own.cluster,
                " blocks in a grid of ", own.grid);
    }
    return own;
}

// Until its wait, a kernel that was launched ahead runs beside those before it.
void check_against_earlier_kernels(const ptx::Footprint& footprint) {
    if (!footprint.has_waited)
        device_fault(CUDA_ERROR_LAUNCH_FAILED,
                     "it was launched ahead, and has no griddepcontrol.wait");
    if (footprint.writes_early)
        device_fault(CUDA_ERROR_LAUNCH_FAILED, "a write before griddepcontrol.wait");
    for (const uint64_t page : footprint.read_early)
        if (running_chain().written_pages.count(page))
            device_fault(
                CUDA_ERROR_LAUNCH_FAILED,
                "what an earlier kernel writes is read before griddepcontrol.wait, or with "
                "ld.global.nc, which ptxas may move there");
}

void run(CUfunction handle, const LaunchConfiguration& configuration,
         const std::string& arguments) {
    if (!functions().count(handle))
        device_fault(CUDA_ERROR_ILLEGAL_INSTRUCTION, "its module has been unloaded");
    const std::string key =
        text(handle, ' ', configuration.grid, configuration.block, configuration.cluster, ' ',
             configuration.dynamic_shared_bytes, switched_on("WRONG_MMA"), arguments);
    const ptx::Footprint* earlier = switched_on("PROFILE") ? nullptr : ptx::repeat(key);
    const ptx::Footprint footprint =
        earlier ? *earlier : ptx::launch(functions().at(handle).kernel, configuration, arguments);
    if (!earlier)
        ptx::remember(key, footprint);
    if (configuration.is_ahead)
        check_against_earlier_kernels(footprint);
    for (const ptx::Range& range : footprint.written) {
        running_chain().written_pages.insert(range.address / ptx::page_bytes);
        // As a GPU would that has a fault in this feature.
        if (configuration.is_ahead && switched_on("WRONG_DEPENDENT_LAUNCH"))
            *reinterpret_cast<char*>(range.address) ^= 1;
    }
    spend(kernel_time(footprint.counts, configuration.is_ahead));
}

void launch(const CUlaunchConfig& given, CUfunction handle, void** arguments, void** extra) {
    Stream& stream = usable_stream(given.hStream);
    const Function& function = function_of(handle);
    require(!extra, CUDA_ERROR_NOT_SUPPORTED, "`extra` is not simulated");
    const LaunchConfiguration configuration = read(function, given);
    const auto work = [=, copies = copy_arguments(function, arguments)] {
        run(handle, configuration, copies);
    };
    stream.submit({"kernel " + function.name, work, 0, {}, true, configuration.is_ahead},
                  "kernel_launches");
}

} // namespace

CUresult cuModuleLoadData(CUmodule* handle, const void* image) {
    return driver_call("cuModuleLoadData", [&] {
        Context& context = current_context();
        // Real machine code is no mistake of the caller's, but the simulated card cannot run it.
        if (image && std::memcmp(image, ELFMAG, SELFMAG) == 0)
            throw Failure<CUresult>{CUDA_ERROR_NO_BINARY_FOR_GPU};
        const char* const bytes = static_cast<const char*>(image);
        const bool is_cubin = bytes && bytes[0] == cubin_mark[0] &&
                              std::string_view(bytes, cubin_mark.size()) == cubin_mark;
        require(is_cubin || (bytes && std::strstr(bytes, ".version")), CUDA_ERROR_INVALID_IMAGE,
                "the image does not come from the stand-in NVRTC");
        ptx::Module code =
            unless_refused([&] { return ptx::parse(bytes + is_cubin * cubin_mark.size()); });
        // The driver compiles PTX for any later GPU.
        require(code.architecture <= card().architecture &&
                    (!is_cubin || code.architecture / 10 == card().architecture / 10),
                CUDA_ERROR_NO_BINARY_FOR_GPU, "code for sm_", code.architecture,
                " cannot run on sm_", card().architecture);
        Modules::create(handle, {&context, std::move(code)});
    });
}

CUresult cuModuleUnload(CUmodule handle) {
    return driver_call("cuModuleUnload", [&] {
        require_owner(Modules::get(handle).context, "the module");
        require_no_capture_forbids();
        for (const auto& [function, loaded] : functions())
            if (loaded.module == handle)
                ptx::forget(text(function, ' '));
        for (auto entry = functions().begin(); entry != functions().end();)
            entry = entry->second.module == handle ? functions().erase(entry) : std::next(entry);
        Modules::destroy(handle);
    });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule handle, const char* name) {
    return driver_call("cuModuleGetFunction", [&] {
        const Module& module = Modules::get(handle);
        require_owner(module.context, "the module");
        const auto found = module.code.functions.find(name);
        if (found == module.code.functions.end() || !found->second.is_kernel)
            throw Failure<CUresult>{CUDA_ERROR_NOT_FOUND};
        ptx::Kernel kernel =
            unless_refused([&] { return ptx::decode(module.code, found->second); });
        *function = reinterpret_cast<CUfunction>(next_handle());
        functions()[*function] = {handle, std::move(kernel), name};
    });
}

CUresult cuFuncSetAttribute(CUfunction handle, CUfunction_attribute attribute, int value) {
    return driver_call("cuFuncSetAttribute", [&] {
        Function& function = function_of(handle);
        require(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                CUDA_ERROR_INVALID_VALUE, "attribute ", attribute, " is not simulated");
        require(value >= 0 && value + function.static_bytes() <= card().shared_bytes_opt_in,
                CUDA_ERROR_INVALID_VALUE, "a block cannot have ", value,
                " bytes of dynamic shared memory");
        function.most_dynamic_bytes = value;
    });
}

CUresult cuLaunchKernel(CUfunction handle, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream_handle, void** arguments, void** extra) {
    return driver_call("cuLaunchKernel", [&] {
        launch({grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream_handle,
                nullptr, 0},
               handle, arguments, extra);
    });
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* given, CUfunction handle, void** arguments,
                          void** extra) {
    return driver_call("cuLaunchKernelEx", [&] { launch(*given, handle, arguments, extra); });
}

CUresult cuOccupancyMaxActiveClusters(int* clusters, CUfunction handle,
                                      const CUlaunchConfig* given) {
    return driver_call("cuOccupancyMaxActiveClusters", [&] {
        *clusters = card().multiprocessors / read(function_of(handle), *given).cluster;
    });
}
