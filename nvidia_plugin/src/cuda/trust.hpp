// Which folders machine code may come from.
#pragma once

#include <filesystem>

namespace ov::nvidia_gpu::cuda {

bool anyone_can_write(const std::filesystem::path& path);

/// Throws if the loader would take `soname` from the working directory, or from a folder that
/// anyone can write to.
void check_search_path(const std::string& soname);

} // namespace ov::nvidia_gpu::cuda
