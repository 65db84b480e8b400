// What the runtime needs of a step: to turn shapes and addresses into work on a stream.
#pragma once

#include <typeindex>

#include "cuda/driver.hpp"
#include "graph/graph.hpp"

namespace ov::nvidia_gpu {

/// A CUDA stream, with what the steps on it share. One thread uses it at a time.
class Stream {
public:
    CUstream get() const { return stream_.get(); }
    void wait() const { CUDA_CALL(cuStreamSynchronize, get()); }

    /// This stream's own instance of `T`, such as a library's handle and plans.
    template <class T> T& local() {
        std::shared_ptr<void>& slot = locals_[typeid(T)];
        if (!slot)
            slot = std::make_shared<T>(*this);
        return *static_cast<T*>(slot.get());
    }

    /// Scratch memory for library calls. It may move whenever a step is bound.
    cuda::Buffer workspace;

private:
    cuda::Owned<CUstream> stream_ = cuda::make_stream();
    std::map<std::type_index, std::shared_ptr<void>> locals_;
};

struct Binder {
    Evaluator& evaluate;
    /// Where a value that is in memory starts.
    std::function<CUdeviceptr(Value)> address;
    Stream& stream;
};

/// Enqueues a step. It allocates nothing on the device and never waits, so it can be captured.
using Launch = std::function<void()>;

class Operation {
public:
    virtual ~Operation() = default;
    /// Runs once, when the kernels are built.
    virtual void prepare(Stream&) {}
    /// Only called where the step's result has elements.
    virtual Launch bind(Binder& binder) const = 0;
    /// What does the work, as `primitiveType` reports it.
    virtual std::string implementation() const = 0;
};

} // namespace ov::nvidia_gpu
