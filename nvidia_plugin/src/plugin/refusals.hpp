// What users are told of the operations that could not be lowered.
#pragma once

#include "lowering/lower.hpp"

namespace ov::nvidia_gpu {

/// Whether the CPU device takes them all, so that HETERO runs the model.
bool hetero_helps(const ov::Model& model, const std::vector<Refusal>& refusals);

/// Throws one error that lists them all, if there are any.
void check_refusals(const ov::Model& model, const std::vector<Refusal>& refusals);

} // namespace ov::nvidia_gpu
