#pragma once

#include <string>
#include <vector>

namespace ov::nvidia_gpu::cuda {

struct Includes {
    std::vector<const char*> names;
    std::vector<const char*> texts;
};

/// Compiles with NVRTC, to machine code: an older driver would refuse a newer NVRTC's PTX.
std::string compile_cubin(const std::string& source, const Includes& includes, int architecture);

} // namespace ov::nvidia_gpu::cuda
