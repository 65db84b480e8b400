#include "cuda/library.hpp"

#include <dlfcn.h>
#include <link.h>

#include <openvino/core/except.hpp>
#include <vector>

namespace ov::nvidia_gpu::cuda {

std::filesystem::path plugin_folder() {
    Dl_info self{};
    dladdr(reinterpret_cast<void*>(&plugin_folder), &self);
    return std::filesystem::absolute(self.dli_fname).parent_path();
}

Library::Library(const std::string& title, const std::string& soname,
                 const std::string& wheel_folder, const std::string& remedy)
    : handle_(dlopen(soname.c_str(), RTLD_NOW | RTLD_NOLOAD)) {
    std::vector<std::string> places{soname};
    if (!wheel_folder.empty())
        places.insert(places.begin(),
                      plugin_folder().parent_path() / wheel_folder / "lib" / soname);
    std::string misses;
    for (const std::string& place : places) {
        if (!handle_ && place == soname)
            check_search_path(soname);
        if (!handle_ && !(handle_ = dlopen(place.c_str(), RTLD_NOW)))
            misses += std::string("\n  ") + dlerror();
    }
    if (!handle_)
        OPENVINO_THROW("Cannot load ", title, " (", soname, "). Tried:", misses, "\n", remedy);
}

void* Library::symbol(const char* name) const {
    void* address = dlsym(handle_, name);
    if (!address)
        OPENVINO_THROW(path().string(), " has no function ", name, ". Install a newer release.");
    return address;
}

std::filesystem::path Library::path() const {
    link_map* loaded = nullptr;
    dlinfo(handle_, RTLD_DI_LINKMAP, &loaded);
    return loaded->l_name;
}

} // namespace ov::nvidia_gpu::cuda
