// Replaces the plugin's header of this name, which holds all of its inline PTX.
#pragma once

inline float ptx_f16_to_f32(unsigned short value) { return simt::f16_to_f32(value); }
inline unsigned short ptx_f32_to_f16(float value) { return simt::f32_to_f16(value); }

// Like ptxas, this objects only to instructions that a kernel really uses.
#if __CUDA_ARCH__ >= 800
#define SIMT_AMPERE(...)                                                                           \
    {                                                                                              \
        __VA_ARGS__;                                                                               \
    }
#define SIMT_AMPERE_LINKAGE inline
#else
#define SIMT_AMPERE(...) __attribute__((error("this instruction needs sm_80 or later")));
#define SIMT_AMPERE_LINKAGE
#endif

// clang-format off
SIMT_AMPERE_LINKAGE unsigned ptx_f32_to_tf32(float value)
    SIMT_AMPERE(return simt::f32_to_tf32(value))

#define SIMT_MMA(name, type)                                                                       \
    SIMT_AMPERE_LINKAGE void name(float (&c)[4], const unsigned (&a)[4], const unsigned (&b)[2])   \
        SIMT_AMPERE(simt::state.services->mma(simt::MmaType::type, c, a, b))
SIMT_MMA(ptx_mma_m16n8k16_f16, f16)
SIMT_MMA(ptx_mma_m16n8k16_bf16, bf16)
SIMT_MMA(ptx_mma_m16n8k8_tf32, tf32)
