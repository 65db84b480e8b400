// A lowered graph's way to a program.
#pragma once

#include "plugin/config.hpp"
#include "runtime/program.hpp"

namespace ov::nvidia_gpu {

/// Optimises and schedules the graph, and writes its kernels. Only `Program::load` needs a device.
std::unique_ptr<Program> assemble(const std::shared_ptr<Graph>& graph, const Config& config,
                                  int architecture);

} // namespace ov::nvidia_gpu
