#pragma once

#include "runtime/operation.hpp"

namespace ov::nvidia_gpu {

/// Copies a constant to the device as it is. Kernels then give it its type and layout.
class Upload : public Operation {
public:
    explicit Upload(Value constant) : constant_(constant) {}

    Launch bind(Binder& binder) const override {
        return {[to = binder.address(constant_), from = constant_.as<Constant>()->data,
                 bytes = binder.evaluate(count(constant_.dims())) * constant_.type().size(),
                 stream = binder.stream.get()] {
            CUDA_CALL(cuMemcpyHtoDAsync, to, from, bytes, stream);
        }};
    }

    std::string implementation() const override { return "upload"; }

private:
    Value constant_;
};

} // namespace ov::nvidia_gpu
