// Device and pinned memory, and the accounts that report it, cap it and free its idle part.
#pragma once

#include <cuda.h>

#include "cuda/library.hpp"

namespace ov::nvidia_gpu::cuda {

struct OutOfMemory : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// Memory that grows on demand and keeps no contents when it does.
class Buffer {
public:
    enum Place { OnDevice, Pinned };
    explicit Buffer(Place place = OnDevice) : place_(place) {}
    /// For weights and states, which no shortage frees.
    static Buffer lasting() {
        Buffer buffer;
        buffer.is_lasting_ = true;
        return buffer;
    }

    /// Whether `reserve` would move the memory.
    bool lacks(size_t bytes) const { return bytes > size_; }
    /// Where memory is short, frees what is idle and tries again, unless that cannot be enough. A
    /// failure leaves it empty.
    void reserve(size_t bytes);
    /// For memory that can be done without: it gives false, and frees nothing else to make room.
    bool try_reserve(size_t bytes);
    size_t size() const { return size_; }
    char* data() const { return static_cast<char*>(memory_.get()); }
    CUdeviceptr address() const { return reinterpret_cast<CUdeviceptr>(memory_.get()); }

private:
    Place place_;
    bool is_lasting_ = false;
    Owned<void*> memory_;
    size_t size_ = 0;
};

/// Pins memory of the caller's for as long as the result lives. Null where the driver cannot.
Owned<void*> pin(void* data, size_t bytes);

/// The bytes in all buffers of this process that were made for a GPU.
size_t memory_in_use(int gpu, Buffer::Place place);

/// Frees the idle memory of all models on the current GPU. Not for use in a capture.
void release_idle_memory();

struct MemoryUse;

/// The buffers of one model.
class MemoryAccount {
public:
    /// A `limit` of 0 is none. Any thread may call `release_idle`, which must not wait for work.
    MemoryAccount(int gpu, size_t limit, std::function<void()> release_idle);
    MemoryAccount(const MemoryAccount&) = delete;
    ~MemoryAccount();

    size_t in_use(Buffer::Place place) const;

    /// Charges the buffers that this thread reserves to an account.
    class Scope {
    public:
        explicit Scope(const MemoryAccount& account);
        Scope(const Scope&) = delete;
        ~Scope();

    private:
        const MemoryAccount* const outer_;
    };

    const int gpu;
    const size_t limit;
    const std::function<void()> release_idle;
    /// Shared with the buffers, as states may outlive their model.
    const std::shared_ptr<MemoryUse> use;
};

} // namespace ov::nvidia_gpu::cuda
