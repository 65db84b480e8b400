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
        require(functions().count(handle), CUDA_ERROR_INVALID_HANDLE,
                "the function is null, or its module has been unloaded");
        Function& function = functions().at(handle);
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
        Stream& stream = usable_stream(stream_handle);
        require(functions().count(handle), CUDA_ERROR_INVALID_HANDLE,
                "the function is null, or its module has been unloaded");
        const Function& function = functions().at(handle);
        require_owner(Modules::get(function.module).context, "the function");
        require(!extra, CUDA_ERROR_NOT_SUPPORTED, "`extra` is not simulated");
        require(shared_bytes <= function.most_dynamic_bytes, CUDA_ERROR_INVALID_VALUE,
                function.name, " has not opted in to ", shared_bytes, " bytes of shared memory");
        const ptx::Index grid{grid_x, grid_y, grid_z}, block{block_x, block_y, block_z};
        require_launch_limits(function, grid, block);
        const auto run = [=, copies = copy_arguments(function, arguments)] {
            if (!functions().count(handle))
                device_fault(CUDA_ERROR_ILLEGAL_INSTRUCTION, "its module has been unloaded");
            ptx::launch(functions().at(handle).kernel, {grid, block, shared_bytes}, copies);
        };
        stream.submit({"kernel " + function.name, run}, "kernel_launches");
    });
}
