// What the runtime needs of a step: to turn shapes and addresses into work on a stream.
#pragma once

#include "graph/graph.hpp"
#include "runtime/stream.hpp"

namespace ov::nvidia_gpu {

struct Binder {
    Evaluator& evaluate;
    /// Where a value that is in memory starts.
    std::function<CUdeviceptr(Value)> address;
    Stream& stream;
    /// Where the table of `LiveNumbers` is. For those, `evaluate` gives the most that will come.
    CUdeviceptr live_table = 0;

    CUdeviceptr live_address(size_t position) const {
        return live_table + position * sizeof(int64_t);
    }
};

/// Enqueues a step. It allocates nothing on the device and never waits, so it can be captured.
using Launch = std::function<void()>;

class Operation {
public:
    virtual ~Operation() = default;
    /// Runs once, when the kernels are built.
    virtual void prepare(Stream&) {}
    /// Only called where a result of the step has elements.
    virtual Launch bind(Binder& binder) const = 0;
    /// What does the work, as `primitiveType` reports it.
    virtual std::string implementation() const = 0;
};

} // namespace ov::nvidia_gpu
