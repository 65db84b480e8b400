// The stand-in NVRTC's CUBIN: the name of a shared object in the build folder.
#pragma once

#include "core/files.h"

namespace sim {

struct Cubin {
    // Holds a zero, so that a client which takes a CUBIN for a C string fails.
    char magic[8] = {'\x7f', 'S', 'I', 'M', '\0', 'B', 'I', 'N'};
    int architecture = 0;
    char digest[20] = {};

    std::filesystem::path shared_object() const {
        return build_folder() / "kernels" / (std::string(digest, 16) + ".so");
    }
};

} // namespace sim
