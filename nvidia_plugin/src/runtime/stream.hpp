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

private:
    cuda::Owned<CUstream> stream_ = cuda::make_stream();
    std::map<std::type_index, std::shared_ptr<void>> locals_;
};

} // namespace ov::nvidia_gpu
