// The memory of requests' large tensors, which the GPU reads and writes with no copy on the host.
// It is ordinary memory that is pinned where it lies, so a tensor outlives its model, and a fork.
#pragma once

#include <map>
#include <openvino/runtime/allocator.hpp>

#include "cuda/driver.hpp"

namespace ov::nvidia_gpu {

/// From this size on, a tensor is copied by a call of its own, and not by the model's graph.
constexpr size_t large_tensor_bytes = 128 << 10;

class HostPool {
public:
    explicit HostPool(std::shared_ptr<const cuda::Device> device);
    HostPool(const HostPool&) = delete;
    ~HostPool();

    ov::Allocator allocator() const;
    /// Whether the range lies in a block of the pool that is pinned, or can be now. The device must
    /// be current.
    bool pin(const void* data, size_t bytes);
    /// Frees the blocks that no tensor has.
    void release_idle();

private:
    struct Blocks;
    struct Allocator;

    const std::shared_ptr<const cuda::Device> device_;
    /// Shared with the tensors.
    const std::shared_ptr<Blocks> blocks_;
};

} // namespace ov::nvidia_gpu
