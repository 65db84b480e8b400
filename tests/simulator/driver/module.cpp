// Modules and kernel launches.
#include "driver/allocation.h"
#include "driver/cubin.h"
#include "driver/stream.h"
#include "simt/scheduler.h"

#include <cstring>
#include <dlfcn.h>
#include <elf.h>
#include <sys/mman.h>

using namespace sim;

namespace {

constexpr size_t max_parameter_bytes = 32764;

struct Module {
    Context* context;
    std::shared_ptr<void> library;
};

struct Function {
    CUmodule module;
    const simt::Kernel* kernel;
    std::string name;
};

using Modules = Handles<Module, CUDA_ERROR_INVALID_HANDLE>;

// Not `Handles`, because a client does not destroy functions: they go with their module.
auto& functions() { return immortal<std::map<CUfunction, Function>>(); }

void require_launch_limits(const Function& function, simt::Index grid, simt::Index block) {
    const auto within = [](simt::Index size, simt::Index limit) {
        return size.x - 1 < limit.x && size.y - 1 < limit.y && size.z - 1 < limit.z;
    };
    require(within(grid, {INT32_MAX, 65535, 65535}), CUDA_ERROR_INVALID_VALUE, function.name,
            " has a grid of ", grid);
    require(within(block, {1024, 1024, 64}) && block.x * block.y * block.z <= 1024,
            CUDA_ERROR_INVALID_VALUE, function.name, " has a block of ", block);
    require(block.x * block.y * block.z <= function.kernel->max_threads, CUDA_ERROR_INVALID_VALUE,
            function.name, " has a block of ", block, ", past its __launch_bounds__");
}

// A kernel here could read it, but one on a GPU could not.
bool is_pageable(const void* address) {
    unsigned char resident;
    void* page = reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(address) & ~uintptr_t{4095});
    return !find_allocation(address) && mincore(page, 1, &resident) == 0;
}

// The driver copies the arguments before the launch returns.
std::vector<std::string> copy_arguments(const Function& function, void** arguments) {
    std::vector<std::string> copies;
    size_t total = 0;
    for (const simt::Parameter* parameter = function.kernel->parameters; parameter->size;
         ++parameter) {
        const void* argument = arguments ? arguments[copies.size()] : nullptr;
        require(argument, CUDA_ERROR_INVALID_VALUE, function.name, " lacks an argument");
        if (parameter->is_pointer) {
            const void* address;
            std::memcpy(&address, argument, sizeof address);
            require(!is_pageable(address), CUDA_ERROR_INVALID_VALUE, "argument ", copies.size(),
                    " of ", function.name, " points to pageable host memory");
        }
        copies.emplace_back(static_cast<const char*>(argument), parameter->size);
        total += parameter->size;
    }
    require(total <= max_parameter_bytes, CUDA_ERROR_INVALID_VALUE, function.name, " takes ", total,
            " bytes of parameters");
    return copies;
}

} // namespace

CUresult cuModuleLoadData(CUmodule* handle, const void* image) {
    return driver_call("cuModuleLoadData", [&] {
        Context& context = current_context();
        // Real machine code is no mistake of the caller's, but the simulated card cannot run it.
        if (image && std::memcmp(image, ELFMAG, SELFMAG) == 0)
            throw Failure<CUresult>{CUDA_ERROR_NO_BINARY_FOR_GPU};
        Cubin cubin;
        require(image && std::memcmp(image, cubin.magic, sizeof cubin.magic) == 0,
                CUDA_ERROR_INVALID_IMAGE, "the image does not come from the stand-in NVRTC");
        std::memcpy(&cubin, image, sizeof cubin);
        require(cubin.architecture / 10 == card().architecture / 10 &&
                    cubin.architecture <= card().architecture,
                CUDA_ERROR_NO_BINARY_FOR_GPU, "a CUBIN for sm_", cubin.architecture,
                " cannot run on sm_", card().architecture);
        void* library = dlopen(cubin.shared_object().c_str(), RTLD_NOW | RTLD_LOCAL);
        if (!library)
            violate(CUDA_ERROR_INVALID_IMAGE, dlerror());
        Modules::create(handle, {&context, {library, dlclose}});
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
        const void* kernel = dlsym(module.library.get(), text("simt_kernel_", name).c_str());
        if (!kernel)
            throw Failure<CUresult>{CUDA_ERROR_NOT_FOUND};
        *function = reinterpret_cast<CUfunction>(next_handle());
        functions()[*function] = {handle, static_cast<const simt::Kernel*>(kernel), name};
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
        require(shared_bytes == 0 && !extra, CUDA_ERROR_NOT_SUPPORTED,
                "dynamic shared memory and `extra` are not simulated");
        const simt::Index grid{grid_x, grid_y, grid_z}, block{block_x, block_y, block_z};
        require_launch_limits(function, grid, block);
        const auto run = [=, copies = copy_arguments(function, arguments)] {
            if (!functions().count(handle))
                device_fault(CUDA_ERROR_ILLEGAL_INSTRUCTION, "its module has been unloaded");
            simt::launch(*functions().at(handle).kernel, grid, block, copies);
        };
        stream.submit({"kernel " + function.name, run}, "kernel_launches");
    });
}
