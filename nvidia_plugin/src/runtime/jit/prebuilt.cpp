#include "runtime/jit/prebuilt.hpp"

#include <fstream>
#include <sstream>

#include "cuda/library.hpp"

namespace ov::nvidia_gpu {

std::string prebuilt_cubin(int architecture) {
    // Machine code also runs on the later minor versions of its major one.
    for (int built = architecture; built / 10 == architecture / 10; --built) {
        const std::string name = "sm_" + std::to_string(built) + ".cubin";
        if (std::ifstream file{cuda::plugin_folder() / "kernels" / name, std::ios::binary}) {
            std::ostringstream image;
            image << file.rdbuf();
            return image.str();
        }
    }
    return {};
}

} // namespace ov::nvidia_gpu
