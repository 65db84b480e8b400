// A fused step as a kernel. Static extents are constants in it, and dynamic ones are arguments.
#pragma once

#include "ir/storage.hpp"
#include "runtime/jit/kernel_set.hpp"
#include "schedule/device_scalars.hpp"
#include "schedule/fusion.hpp"

namespace ov::nvidia_gpu {

struct FusedKernel {
    struct Number {
        Expr value;
        bool is_live;
    };

    KernelSource source;
    /// The arguments: the addresses of these, then these numbers, each as an i64 or, if it is live,
    /// as its address.
    Values buffers;
    std::vector<Number> numbers;
    Expr blocks;
};

/// The element counts that the kernel's index type must hold.
std::vector<Expr> index_ranges(const Step& step);

/// Half of what the type holds, so that a position less its constant part fits it too.
constexpr int64_t largest_32_bit_range = 1 << 30;

FusedKernel generate(const Step& step, const Storage& storage, const LiveNumbers& live,
                     bool index_in_64_bits);

} // namespace ov::nvidia_gpu
