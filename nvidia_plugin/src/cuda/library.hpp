// NVIDIA's shared libraries, opened when first needed so that the plugin loads without them.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>

namespace ov::nvidia_gpu::cuda {

/// The folder that holds the plugin's own library.
std::filesystem::path plugin_folder();

/// Never closed: CUDA's libraries do not survive being unloaded.
class Library {
public:
    /// Takes a copy that the process has loaded, then the one in `wheel_folder` of NVIDIA's wheels
    /// beside this package, then the system's.
    Library(const std::string& title, const std::string& soname, const std::string& wheel_folder,
            const std::string& remedy);

    void* symbol(const char* name) const;
    std::filesystem::path path() const;

private:
    void* handle_;
};

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, std::function<void(Handle)>>;

} // namespace ov::nvidia_gpu::cuda

#define NVIDIA_QUOTE(text) #text
/// A function of a library. `name` is expanded first, since headers rename functions by version.
#define NVIDIA_FUNCTION(library, name)                                                             \
    ([] {                                                                                          \
        static const auto function =                                                               \
            reinterpret_cast<decltype(&::name)>(library().symbol(NVIDIA_QUOTE(name)));             \
        return function;                                                                           \
    }())
