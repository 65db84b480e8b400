// All inline PTX. The simulator replaces this header.
#pragma once

__device__ __forceinline__ float ptx_f16_to_f32(unsigned short bits) {
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
}

__device__ __forceinline__ unsigned short ptx_f32_to_f16(float x) {
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    return bits;
}

#if __CUDA_ARCH__ >= 800

__device__ __forceinline__ unsigned ptx_f32_to_tf32(float x) {
    unsigned bits;
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(x));
    return bits;
}

#define PTX_MMA(name, shape, type)                                                                 \
    __device__ __forceinline__ void name(float (&c)[4], const unsigned (&a)[4],                    \
                                         const unsigned (&b)[2]) {                                 \
        asm volatile("mma.sync.aligned." shape ".row.col.f32." type "." type ".f32 "               \
                     "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"             \
                     : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])                              \
                     : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));          \
    }
PTX_MMA(ptx_mma_m16n8k16_f16, "m16n8k16", "f16")
PTX_MMA(ptx_mma_m16n8k16_bf16, "m16n8k16", "bf16")
PTX_MMA(ptx_mma_m16n8k8_tf32, "m16n8k8", "tf32")
#undef PTX_MMA

#endif
