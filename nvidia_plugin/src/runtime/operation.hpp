// What the runtime needs of a step: to turn shapes and addresses into work on a stream.
#pragma once

#include "ir/graph.hpp"
#include "runtime/stream.hpp"
#include "support/log.hpp"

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

/// A step for one shape.
struct Launch {
    /// It allocates nothing on the device and never waits, so it can be captured.
    std::function<void()> enqueue;
    /// What does the work, if that is more exact than `Operation::implementation`.
    const char* implementation = nullptr;
    /// Why this is a slow stand-in, if it is one.
    std::string slow_because = {};
};

/// A library has refused to run an algorithm that its own heuristic offered.
struct Declined : std::runtime_error {
    using std::runtime_error::runtime_error;
    /// After this, binding the step again gives its next candidate.
    std::function<void()> rule_out;
};

class Operation {
public:
    virtual ~Operation() = default;
    /// Runs once, when the kernels are built.
    virtual void prepare(Stream&, Log&) {}
    /// Only called where a result of the step has elements.
    virtual Launch bind(Binder& binder) const = 0;
    /// What is planned to do the work.
    virtual std::string implementation() const = 0;
};

} // namespace ov::nvidia_gpu
