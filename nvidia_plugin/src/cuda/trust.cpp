// Which folders machine code may come from.
#include <dlfcn.h>

#include <openvino/core/except.hpp>
#include <vector>

#include "cuda/library.hpp"

namespace ov::nvidia_gpu::cuda {
namespace {

namespace fs = std::filesystem;

/// Where the loader looks for this library's `dlopen`, in order. An empty entry reads as ".".
std::vector<fs::path> search_path() {
    Dl_info self{};
    dladdr(reinterpret_cast<void*>(&search_path), &self);
    const Owned<void*> handle(dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD), dlclose);
    Dl_serinfo size;
    OPENVINO_ASSERT(handle && dlinfo(handle.get(), RTLD_DI_SERINFOSIZE, &size) == 0);
    std::vector<Dl_serinfo> info(size.dls_size / sizeof size + 1, size);
    dlinfo(handle.get(), RTLD_DI_SERINFO, info.data());
    std::vector<fs::path> folders;
    const Dl_serpath* entries = info[0].dls_serpath;
    for (unsigned k = 0; k < size.dls_cnt; ++k)
        folders.emplace_back(entries[k].dls_name);
    return folders;
}

/// The loader also tries subfolders that are named after the CPU's features.
bool offers(const fs::path& folder, const std::string& soname) {
    std::error_code ignored;
    for (const auto& variant : fs::directory_iterator(folder / "glibc-hwcaps", ignored))
        if (fs::exists(variant.path() / soname, ignored))
            return true;
    return fs::exists(folder / soname, ignored);
}

} // namespace

bool anyone_can_write(const fs::path& path) {
    std::error_code error;
    const fs::perms permissions = fs::status(path, error).permissions();
    return !error && (permissions & fs::perms::others_write) != fs::perms::none;
}

void check_search_path(const std::string& soname) {
    for (const fs::path& folder : search_path()) {
        if (!offers(folder, soname))
            continue;
        if (folder.is_relative())
            OPENVINO_THROW("Refusing to load ", soname,
                           " from the working directory. Remove the "
                           "empty and relative entries from LD_LIBRARY_PATH.");
        if (anyone_can_write(folder))
            OPENVINO_THROW("Refusing to load ", soname, " from ", folder,
                           ", where any user can "
                           "write. Change its permissions, or remove it from LD_LIBRARY_PATH.");
        return;
    }
}

} // namespace ov::nvidia_gpu::cuda
