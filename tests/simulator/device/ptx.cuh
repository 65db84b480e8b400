// Replaces the plugin's header of this name, which holds all of its inline PTX.
#pragma once

inline float ptx_f16_to_f32(unsigned short value) { return simt::f16_to_f32(value); }
inline unsigned short ptx_f32_to_f16(float value) { return simt::f32_to_f16(value); }

#if __CUDA_ARCH__ >= 800

inline unsigned ptx_f32_to_tf32(float value) { return simt::f32_to_tf32(value); }

#define SIMT_MMA(name, type)                                                                       \
    inline void name(float (&c)[4], const unsigned (&a)[4], const unsigned (&b)[2]) {              \
        simt::state.services->mma(simt::MmaType::type, c, a, b);                                   \
    }
SIMT_MMA(ptx_mma_m16n8k16_f16, f16)
SIMT_MMA(ptx_mma_m16n8k16_bf16, bf16)
SIMT_MMA(ptx_mma_m16n8k8_tf32, tf32)

#endif
