// Types and numbers as cuBLASLt and cuTENSOR take them.
#pragma once

#include <cuda.h>
#include <library_types.h>

#include "ir/primitives.hpp"

namespace ov::nvidia_gpu {

inline cudaDataType data_type(Type type) {
    if (type.size() == 2)
        return type == element::f16 ? CUDA_R_16F : CUDA_R_16BF;
    return type == element::f32 ? CUDA_R_32F : CUDA_R_64F;
}

/// An alpha or beta of one or zero, for tensors of this type.
inline const void* factor(Type type, bool one) {
    static constexpr double doubles[] = {0, 1};
    static constexpr float singles[] = {0, 1};
    return type == element::f64 ? static_cast<const void*>(doubles + one) : singles + one;
}

inline void* pointer(CUdeviceptr address) { return reinterpret_cast<void*>(address); }

} // namespace ov::nvidia_gpu
