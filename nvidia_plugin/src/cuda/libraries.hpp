// NVIDIA's libraries, and what this build of the plugin needs of them.
#pragma once

#include "cuda/library.hpp"

namespace ov::nvidia_gpu::cuda {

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
