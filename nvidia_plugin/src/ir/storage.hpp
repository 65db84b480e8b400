// Which type each value has in memory. In registers, every float narrower than f64 is f32.
#pragma once

#include <mutex>

#include "ir/graph.hpp"

namespace ov::nvidia_gpu {

/// Constants of up to this many elements keep their own type where kernels read them.
constexpr double small_constant = 4096;

constexpr double largest_f16 = 65504;

struct Precision {
    /// The type of floating-point tensors, or `dynamic` for the model's own.
    Type floats = element::dynamic;
    bool tf32 = true;
    bool device_has_bf16 = true;
    double activations_scale = 1;
    /// Whether our own kernels may take matmuls and convolutions.
    bool own_products = true;

    Type stored(Type type) const;
};

class Storage {
public:
    explicit Storage(const Precision& precision) : precision_(precision) {}
    const Precision& precision() const { return precision_; }
    Type of(Value v) const;
    /// Whether it is f16 in memory, where the model has a wider range.
    bool may_overflow(Value v) const { return v.type() != element::f16 && of(v) == element::f16; }

private:
    bool stays_wide(Value v) const;

    Precision precision_;
    mutable std::mutex mutex_;
    mutable ValueMap<bool> wide_;
};

} // namespace ov::nvidia_gpu
