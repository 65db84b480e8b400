// The few changes to CUDA source that macros cannot make. Line numbers stay as they are.
#pragma once

#include <string>

namespace sim {

// Exports each `extern "C" __global__` function to the scheduler, and adds to `kernels` for it.
std::string translate(const std::string& source, int& kernels);

} // namespace sim
