// A step whose transposed operands pass through shared memory.
#pragma once

#include "codegen/kernel_writer.hpp"

namespace ov::nvidia_gpu {

/// The statements for a schedule of `Tiles`.
std::string tiles(KernelWriter& writer, const Step& step, const Schedule& schedule);

} // namespace ov::nvidia_gpu
