// The caches of one request, such as a language model's keys and values, on the device.
#pragma once

#include "runtime/execution.hpp"

namespace ov::nvidia_gpu {

/// The kernel that grows and reorders caches.
KernelSource cache_mover();

class CacheMemory {
public:
    /// Makes room for what the inference appends, and applies its order of the batch. What was
    /// there stays as it is until `commit`.
    CacheView prepare(const Program& program, const std::vector<Argument>& inputs, Stream& stream);
    void commit();
    /// False once the model has moved on to a wider program.
    bool has_types_of(const Program& program) const;

    /// Replaces all caches, leaving `room` for more entries. Any that is null or empty makes them
    /// all empty.
    void upload(const Program& program, const std::vector<ov::Tensor>& tensors, int64_t room,
                Stream& stream);
    ov::Tensor download(size_t cache, Type type, Stream& stream) const;

private:
    /// One cache as `runs` stretches of memory, each with room for `capacity` entries.
    struct Slab {
        /// With the extent 1 on the axis that grows.
        ov::Shape shape;
        size_t axis;
        Type type;
        size_t offset = 0;

        size_t runs() const { return ov::shape_size(shape.begin(), shape.begin() + axis); }
        size_t entry() const { return ov::shape_size(shape.begin() + axis, shape.end()); }
    };

    struct Contents {
        std::vector<Slab> slabs;
        int64_t length = 0;
        int64_t capacity = 0;
        /// Which of the two buffers holds them.
        size_t buffer = 0;
    };

    /// Drops caches whose contents are not needed, if their room would be wasted on `wanted`.
    void drop_unless_suited(const Contents& wanted, Stream& stream);
    void lay_out(Contents& contents, int64_t needed, Stream& stream);
    std::vector<int64_t> batch_order(const Program& program, const std::vector<Argument>& inputs,
                                     Stream& stream) const;
    void move(const Program& program, const std::vector<int64_t>& order, Stream& stream);

    Contents current_;
    Contents next_;
    /// The second is in use only while the caches move, which beam search does at every step.
    cuda::Buffer buffers_[2] = {cuda::Buffer::lasting(), cuda::Buffer::lasting()};
    cuda::Buffer order_;
    bool reordered_ = false;
};

} // namespace ov::nvidia_gpu
