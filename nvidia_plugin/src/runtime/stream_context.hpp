// The streams of a compiled model, from a request's tensors to its results.
#pragma once

#include <condition_variable>

#include "runtime/state/states.hpp"

namespace ov::nvidia_gpu {

/// Gives the device memory that a result of this shape is copied to.
using DeviceOutput = std::function<CUdeviceptr(const ov::Shape&)>;

/// The caller's side of one inference.
struct Call {
    std::vector<Argument> inputs;
    /// A host tensor is resized to the shape of its result.
    std::vector<std::variant<ov::Tensor, DeviceOutput>> outputs;
    /// Runs first, to make the stream wait for whatever writes the inputs on the device.
    std::function<void(CUstream)> order = {};
    /// Null for a model without variables.
    States* states = nullptr;
    /// When profiling, an entry for each task.
    std::vector<Timing> profile = {};
};

class StreamContext {
public:
    StreamContext(std::shared_ptr<const Program> program, const RunOptions& options)
        : program_(std::move(program)), pool_(*options.pool),
          execution_(*program_, stream_, options) {}

    /// Returns when the results are complete.
    void infer(Call& call);
    /// For a program whose shapes are static: does now what the first inferences would have to.
    void warm_up();
    size_t graph_count() const { return graph_count_; }

private:
    /// Enqueues the copy of a large result. Gives true if that goes straight to the tensor.
    bool receive(const Outcome& result, ov::Tensor& tensor, const Call& call);

    const std::shared_ptr<const Program> program_;
    HostPool& pool_;
    Stream stream_;
    Execution execution_;
    /// A copy, for threads that do not hold the context.
    std::atomic<size_t> graph_count_ = 0;
};

/// The contexts of a compiled model. A request borrows one for each inference and owns none.
class StreamPool {
public:
    StreamPool(std::shared_ptr<const cuda::Device> device, std::shared_ptr<const Program> program,
               const RunOptions& options, size_t most_streams);

    /// Waits if all the contexts are busy.
    void use(const std::function<void(StreamContext&)>& action);
    /// Destroys the idle contexts, with their memory and graphs. New ones are made on demand.
    void release_idle();
    size_t graph_count() const;

private:
    StreamContext& borrow();

    const std::shared_ptr<const cuda::Device> device_;
    const std::shared_ptr<const Program> program_;
    const RunOptions options_;
    const size_t most_streams_;
    mutable std::mutex mutex_;
    std::condition_variable returned_;
    std::vector<std::shared_ptr<StreamContext>> contexts_;
    /// The last one returned goes out first, as its graphs are the likeliest to fit.
    std::vector<StreamContext*> idle_;
};

} // namespace ov::nvidia_gpu
