#pragma once

#include <string>
#include <vector>

namespace ov::nvidia_gpu::cuda {

/// The .cuh files under kernels/, which the build embeds.
extern const struct Includes {
    std::vector<const char*> names, texts;
} kernel_headers;

/// Compiles with NVRTC, to machine code: an older driver would refuse a newer NVRTC's PTX. A GPU of
/// a generation that NVRTC does not know gets PTX, which its driver finishes.
std::string compile(const std::string& source, int architecture);

} // namespace ov::nvidia_gpu::cuda
