// A fault in a kernel ends the GPU's context, and often the process. A file that outlasts the race
// tells later loads not to try again.
#pragma once

#include <cstdio>

#include "cuda/library.hpp"

namespace ov::nvidia_gpu {

class RaceMarker {
public:
    /// Marks nothing without a folder, or in one that cannot be written.
    RaceMarker(const std::filesystem::path& folder, const std::string& machine);
    RaceMarker(const RaceMarker&) = delete;
    /// Leaves the file if the context has died.
    ~RaceMarker();

    /// The marker of a race that never ended, or empty.
    static std::filesystem::path abandoned(const std::filesystem::path& folder,
                                           const std::string& machine);

private:
    std::string path_;
    cuda::Owned<FILE*> file_;
};

} // namespace ov::nvidia_gpu
