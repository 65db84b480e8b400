#pragma once

#include <vector>

namespace ov::nvidia_gpu::kernels {

struct Header {
    const char* name;
    const char* text;
};

/// The .cuh files under kernels/, which the build embeds for NVRTC.
const std::vector<Header>& headers();

} // namespace ov::nvidia_gpu::kernels
