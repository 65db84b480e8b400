// A model's way from OpenVINO's operations to a program on the device.
#pragma once

#include <openvino/core/model.hpp>

#include "plugin/config.hpp"
#include "runtime/program.hpp"

namespace ov::nvidia_gpu {

std::shared_ptr<const Program> compile(const ov::Model& model, const Config& config,
                                       const std::shared_ptr<const cuda::Device>& device);

} // namespace ov::nvidia_gpu
