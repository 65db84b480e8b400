// A lowered graph's way to a program.
#pragma once

#include "lowering/lower.hpp"
#include "plugin/config.hpp"
#include "runtime/program.hpp"

namespace ov::nvidia_gpu {

/// Optimises and schedules the graph, and writes its kernels. Only `Program::load` needs a device.
std::unique_ptr<Program> assemble(const std::shared_ptr<Graph>& graph, const Config& config,
                                  const Gpu& gpu,
                                  std::shared_ptr<Choices> choices = std::make_shared<Choices>());

/// Whether the CPU device takes all that was refused, so that HETERO runs the model.
bool hetero_helps(const ov::Model& model, const std::vector<Refusal>& refusals);

/// Throws one error that lists them all, if there are any.
void check_refusals(const ov::Model& model, const std::vector<Refusal>& refusals);

} // namespace ov::nvidia_gpu
