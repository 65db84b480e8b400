#pragma once

#include <map>
#include <typeindex>

#include "cuda/driver.hpp"

namespace ov::nvidia_gpu {

/// A CUDA stream, with what the steps on it share. One thread uses it at a time.
class Stream {
public:
    CUstream get() const { return stream_.get(); }
    void wait() const { CUDA_CALL(cuStreamSynchronize, get()); }

    /// Runs `enqueue` and waits, after an error too: the work may use memory that is about to go.
    void finish(const std::function<void()>& enqueue) const {
        try {
            enqueue();
        } catch (...) {
            cuda::note_if_sticky(CUDA_FUNCTION(cuStreamSynchronize)(get()), "cuStreamSynchronize");
            throw;
        }
        wait();
    }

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

    /// Scratch memory for one step at a time. It may move whenever a step is bound.
    const cuda::Buffer& workspace() const { return workspace_; }
    void reserve_workspace(size_t bytes) {
        bytes = std::max(bytes, workspace_needed_);
        workspace_moves_ += workspace_.lacks(bytes);
        reserve(workspace_, bytes);
        workspace_needed_ = bytes;
    }
    /// A growth that fails leaves no workspace, and the steps bound before it need theirs back.
    void restore_workspace() { reserve_workspace(0); }
    size_t workspace_moves() const { return workspace_moves_; }

private:
    cuda::Owned<CUstream> stream_ = cuda::make_stream();
    cuda::Buffer workspace_;
    size_t workspace_needed_ = 0;
    size_t workspace_moves_ = 0;
    std::map<std::type_index, std::shared_ptr<void>> locals_;
};

} // namespace ov::nvidia_gpu
