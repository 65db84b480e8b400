// CUDA's language extensions for g++. It precedes every kernel source, and includes no system
// header, so a kernel that would not compile under NVRTC for want of one does not compile here.
#pragma once

#include "abi.h"
#include "math.h"
#include "number_formats.h"

#define __CUDACC__ 1
#define __CUDACC_RTC__ 1
#define __host__
#define __device__
#define __constant__ const
#define __grid_constant__
#define __forceinline__ inline
#define __noinline__
#define __align__(bytes) __attribute__((aligned(bytes)))
// Blocks run one at a time, so a static is a block's own. It lands in .bss, which gets poisoned.
#define __shared__ static

extern "C" __attribute__((visibility("hidden"))) char __bss_start[], _end[];
extern "C" int printf(const char* format, ...);

namespace simt {

__attribute__((section(".data"))) State state;

template <class T> constexpr bool is_pointer = false;
template <class T> constexpr bool is_pointer<T*> = true;

template <auto kernel> struct Entry;
template <class... Parameters, void (*kernel)(Parameters...)> struct Entry<kernel> {
    static constexpr Parameter parameters[] = {{sizeof(Parameters), is_pointer<Parameters>}..., {}};

    template <class T> __attribute__((no_sanitize("undefined"))) static T read(const char* bytes) {
        struct __attribute__((packed, may_alias)) Unaligned {
            T value;
        };
        return reinterpret_cast<const Unaligned*>(bytes)->value;
    }

    template <unsigned... indices>
    __attribute__((no_sanitize("undefined"))) static void run(const char* const* arguments) {
        kernel(read<Parameters>(arguments[indices])...);
    }

    static constexpr Kernel describe(unsigned max_threads = 1024, unsigned = 0) {
        return {run<__integer_pack(sizeof...(Parameters))...>,
                parameters,
                max_threads,
                &state,
                __bss_start,
                _end};
    }
};

template <class T> inline T shuffle(unsigned mask, T value, unsigned source_lane) {
    static_assert(sizeof(T) == 4 || sizeof(T) == 8, "CUDA shuffles 32-bit and 64-bit values");
    unsigned long long bits = 0;
    __builtin_memcpy(&bits, &value, sizeof value);
    bits = state.services->shuffle(mask, bits, source_lane);
    __builtin_memcpy(&value, &bits, sizeof value);
    return value;
}

struct SourceLocation {
    const char* file;
    unsigned line;
};

} // namespace simt

// The stand-in NVRTC puts this before each kernel's definition.
#define SIMT_EXPORT(name, ...) SIMT_EXPORT_EXPANDED(name, __VA_ARGS__)
#define SIMT_EXPORT_EXPANDED(name, ...)                                                            \
    extern "C" __attribute__((visibility("default"))) const simt::Kernel simt_kernel_##name =      \
        simt::Entry<name>::describe(__VA_ARGS__);

// g++ calls these where -fsanitize=alignment or -fsanitize=bounds finds a fault.
extern "C" void __ubsan_handle_type_mismatch_v1_abort(void* data, void*) {
    const auto* where = static_cast<simt::SourceLocation*>(data);
    simt::state.services->fault(true, where->file, where->line);
    __builtin_unreachable();
}
extern "C" void __ubsan_handle_out_of_bounds_abort(void* data, void*) {
    const auto* where = static_cast<simt::SourceLocation*>(data);
    simt::state.services->fault(false, where->file, where->line);
    __builtin_unreachable();
}

using size_t = decltype(sizeof 0);
using ptrdiff_t = long;

static const simt::Index& threadIdx = simt::state.thread;
static const simt::Index& blockIdx = simt::state.block;
static const simt::Index& blockDim = simt::state.block_size;
static const simt::Index& gridDim = simt::state.grid_size;
static const int warpSize = 32;

inline void __syncthreads(int line = __builtin_LINE()) { simt::state.services->barrier(line); }
inline void __syncwarp(unsigned mask = ~0u) { simt::shuffle(mask, 0, simt::state.lane); }
inline void __threadfence() {}

// The unary plus promotes narrow integers, as CUDA's overloads do.
template <class T> inline auto __shfl_sync(unsigned mask, T value, int source, int width = 32) {
    return simt::shuffle(mask, +value, (simt::state.lane & -width) | (source & (width - 1)));
}
template <class T> inline auto __shfl_xor_sync(unsigned mask, T value, int bits, int width = 32) {
    const unsigned lane = simt::state.lane, source = lane ^ (bits & 31);
    return simt::shuffle(mask, +value, source > (lane | (width - 1)) ? lane : source);
}
template <class T> inline auto __shfl_up_sync(unsigned mask, T value, unsigned by, int width = 32) {
    const unsigned lane = simt::state.lane;
    return simt::shuffle(mask, +value, lane % width < by ? lane : lane - by);
}
template <class T>
inline auto __shfl_down_sync(unsigned mask, T value, unsigned by, int width = 32) {
    const unsigned lane = simt::state.lane;
    return simt::shuffle(mask, +value, lane % width + by >= unsigned(width) ? lane : lane + by);
}

template <class T> inline T __ldg(const T* address) { return *address; }

inline unsigned __float_as_uint(float value) { return simt::bits_as<unsigned>(value); }
inline int __float_as_int(float value) { return simt::bits_as<int>(value); }
inline float __uint_as_float(unsigned value) { return simt::bits_as<float>(value); }
inline float __int_as_float(int value) { return simt::bits_as<float>(value); }
inline double __longlong_as_double(long long value) { return simt::bits_as<double>(value); }
inline long long __double_as_longlong(double value) { return simt::bits_as<long long>(value); }

// Threads never interleave between barriers, so plain code is atomic. Only CUDA's own integer
// overloads exist: atomics on floats would make results depend on the order of threads.
#define SIMT_ATOMIC(name, T, update)                                                               \
    inline T name(T* address, T value) {                                                           \
        const T old = *address;                                                                    \
        *address = update;                                                                         \
        return old;                                                                                \
    }
#define SIMT_ORDERED_ATOMICS(T)                                                                    \
    SIMT_ATOMIC(atomicMax, T, old > value ? old : value)                                           \
    SIMT_ATOMIC(atomicMin, T, old < value ? old : value)
#define SIMT_ATOMICS(T)                                                                            \
    SIMT_ORDERED_ATOMICS(T)                                                                        \
    SIMT_ATOMIC(atomicAdd, T, old + value)                                                         \
    SIMT_ATOMIC(atomicOr, T, old | value)                                                          \
    SIMT_ATOMIC(atomicAnd, T, old& value)                                                          \
    SIMT_ATOMIC(atomicExch, T, value)                                                              \
    inline T atomicCAS(T* address, T expected, T value) {                                          \
        return *address == expected ? atomicExch(address, value) : *address;                       \
    }
SIMT_ATOMICS(int)
SIMT_ATOMICS(unsigned)
SIMT_ATOMICS(unsigned long long)
SIMT_ORDERED_ATOMICS(long long)
