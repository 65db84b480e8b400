#pragma once

#include <map>
#include <typeindex>
#include <utility>

#include "cuda/driver.hpp"
#include "runtime/cancellation.hpp"

namespace ov::nvidia_gpu {

/// A number did not fit f16. Not an error, as the work is then repeated in f32.
struct Overflow {};

/// A CUDA stream, with what the steps on it share. One thread uses it at a time.
class Stream {
public:
    enum Kind { ReportsOverflow, IgnoresOverflow };
    explicit Stream(Kind kind = ReportsOverflow) : kind_(kind) {}

    CUstream get() const { return stream_.get(); }
    void wait() const {
        ++history.waits;
        CUDA_CALL(cuStreamSynchronize, get());
    }

    /// Runs `enqueue` and waits, after an error too: the work may use memory that is about to go.
    void finish(const std::function<void()>& enqueue) const {
        try {
            enqueue();
        } catch (...) {
            cuda::note_if_sticky(CUDA_FUNCTION(cuStreamSynchronize)(get()), "cuStreamSynchronize");
            // What has overflowed can give any shape, and so any error.
            check_range();
            throw;
        }
        wait();
        check_range();
    }

    /// Where kernels report an overflow, which `finish` then throws. It is host memory, so an
    /// inference that has none neither copies nor waits for it.
    CUdeviceptr overflow_flag() {
        if (!flag_.data()) {
            flag_.reserve(sizeof(uint32_t));
            std::fill_n(flag_.data(), flag_.size(), 0);
        }
        return flag_.address();
    }

    bool checks_range() const { return flag_.data(); }

    /// Grows a buffer that work on this stream may still be using.
    void reserve(cuda::Buffer& buffer, size_t bytes) const {
        if (buffer.lacks(bytes) && buffer.size() != 0)
            wait();
        buffer.reserve(bytes);
    }

    /// This stream's own instance of `T`, such as a library's handle and plans.
    template <class T> T& local() {
        std::shared_ptr<void>& slot = locals_[typeid(T)];
        if (!slot)
            slot = std::make_shared<T>(*this);
        return *static_cast<T*>(slot.get());
    }

    /// What tells whether an inference can be one graph, and whether such a graph is still valid.
    mutable struct {
        size_t waits = 0;
        /// Those of them that a conditional node would spare.
        size_t decisions = 0;
        /// Of loops.
        size_t turns = 0;
        /// How often memory or plans that a graph may use have been dropped.
        size_t drops = 0;
        size_t scratch_moves = 0;
    } history;
    /// Whether all the segments and bodies of an inference are being captured together, and whether
    /// that is now within a conditional node.
    bool is_capturing_whole = false, is_in_conditional = false;
    /// For the tensors that do not outlive their segment, where a model has several.
    cuda::Buffer scratch;
    /// That of the running inference.
    Cancellation* cancellation = nullptr;

    /// What loops on the device and the host tell each other. Null until there is such a loop.
    struct LoopFlags {
        uint32_t cancelled, endless;
    };
    LoopFlags* loop_flags() const { return reinterpret_cast<LoopFlags*>(loop_flags_.data()); }
    void make_loop_flags() { loop_flags_.reserve(sizeof(LoopFlags)); }

private:
    void check_range() const {
        if (flag_.data() && std::exchange(*flag_.data(), 0) && kind_ == ReportsOverflow)
            throw Overflow{};
    }

    const Kind kind_;
    cuda::Buffer flag_{cuda::Buffer::Pinned}, loop_flags_{cuda::Buffer::Pinned};
    cuda::Owned<CUstream> stream_ = cuda::make_stream();
    std::map<std::type_index, std::shared_ptr<void>> locals_;
};

} // namespace ov::nvidia_gpu
