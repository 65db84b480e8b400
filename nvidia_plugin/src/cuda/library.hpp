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

bool anyone_can_write(const std::filesystem::path& path);

/// Throws if the loader would take `soname` from the working directory, or from a folder that
/// anyone can write to.
void check_search_path(const std::string& soname);

const Library& driver();
const Library& nvrtc();
const Library& cublas();
const Library& cudnn();
/// Optional: throws where the `cutensor` extra is not installed.
const Library& cutensor();
bool has_cutensor();

/// These throw, with the remedy, where this build cannot work.
void check_driver_version(int version);
void check_architecture(const std::string& gpu, int architecture);

} // namespace ov::nvidia_gpu::cuda

#define NVIDIA_QUOTE(text) #text
/// A function of a library. `name` is expanded first, since headers rename functions by version.
#define NVIDIA_FUNCTION(library, name)                                                             \
    ([] {                                                                                          \
        static const auto function =                                                               \
            reinterpret_cast<decltype(&::name)>(library().symbol(NVIDIA_QUOTE(name)));             \
        return function;                                                                           \
    }())
