// The kernels that nvcc built with the plugin, which lie in a folder beside it.
#pragma once

#include <string>

namespace ov::nvidia_gpu {

/// The CUBIN that best fits the architecture, or nothing.
std::string prebuilt_cubin(int architecture);

} // namespace ov::nvidia_gpu
