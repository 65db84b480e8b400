#pragma once

namespace ov::nvidia_gpu {

/// The version of openvino-nvidia, such as "0.1.0".
extern const char* const release;

} // namespace ov::nvidia_gpu
