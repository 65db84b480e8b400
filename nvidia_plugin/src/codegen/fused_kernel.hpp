// A fused step as a kernel. Static extents are constants in it, and dynamic ones are arguments.
#pragma once

#include "codegen/source_text.hpp"
#include "schedule/device_scalars.hpp"
#include "schedule/product_schedule.hpp"
#include "schedule/schedule.hpp"

namespace ov::nvidia_gpu {

struct FusedKernel {
    struct Number {
        Expr value;
        bool on_device;
    };

    KernelSource source;
    /// The arguments: the addresses of these, then these numbers, each as an i64 or, if it is on
    /// the device, as its address.
    Values buffers;
    std::vector<Number> numbers;
    Expr blocks;
    /// The stream's overflow flag is then its next argument.
    bool checks_range = false;
    /// How often it is launched. Unless that is always once, it takes a workspace and the pass
    /// last.
    Expr passes = 1, workspace_bytes = 0;
    /// It is right only where these hold.
    std::vector<Expr> assumptions = {};
};

/// `schedules` has one for the step, and then one for each companion.
FusedKernel generate(const Step& step, const std::vector<Schedule>& schedules,
                     const Storage& storage, const DeviceScalars& scalars, bool index_in_64_bits);

/// For a step that has a `FusedProduct`.
FusedKernel generate(const Step& step, const ProductSchedule& schedule, const Storage& storage,
                     const DeviceScalars& scalars, bool index_in_64_bits);

} // namespace ov::nvidia_gpu
