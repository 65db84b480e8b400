// The streams of a compiled model, from a request's tensors to its results.
#pragma once

#include <condition_variable>

#include "runtime/state/states.hpp"

namespace ov::nvidia_gpu {

struct DeviceOutput {
    /// As it is before the inference.
    DeviceTensor tensor;
    /// Gives the memory for a result of this shape.
    std::function<CUdeviceptr(const ov::Shape&)> resize;
};

/// The caller's side of one inference.
struct Call {
    std::vector<Argument> inputs;
    /// A host tensor is resized to the shape of its result.
    std::vector<std::variant<ov::Tensor, DeviceOutput>> outputs;
    /// Runs first, to make the stream wait for whatever writes the inputs on the device.
    std::function<void(CUstream)> order = {};
    Cancellation* cancellation = nullptr;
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
    /// Marks the inputs on the device that are used in place, and gives the same of the outputs.
    Targets choose_places(Call& call);
    /// Enqueues the copy of a large result. Gives true if that goes straight to the tensor.
    bool receive(const Outcome& result, ov::Tensor& tensor, const Call& call);

    const std::shared_ptr<const Program> program_;
    HostPool& pool_;
    Stream stream_;
    Execution execution_;
    /// The addresses of the tensors on the device in recent calls. Only those that come again repay
    /// a binding and a graph of their own.
    LruCache<std::vector<CUdeviceptr>, int> visits_{16};
    /// A copy, for threads that do not hold the context.
    std::atomic<size_t> graph_count_ = 0;
};

/// The contexts of a compiled model. A request borrows one for each inference and owns none.
class StreamPool {
public:
    StreamPool(std::shared_ptr<const cuda::Device> device, std::shared_ptr<const Program> program,
               const RunOptions& options, size_t most_streams);

    /// Waits if all the contexts are busy, or if the memory has no room for one more.
    void use(const std::function<void(StreamContext&)>& action);
    /// Destroys the idle contexts, with their memory and graphs. New ones are made on demand.
    void release_idle();
    size_t graph_count() const;

private:
    /// Also tells whether no other can exist beside it.
    std::pair<StreamContext*, bool> borrow();
    /// Destroys a context that ran out of memory, and makes no more than there then are.
    void give_up(StreamContext* context);

    const std::shared_ptr<const cuda::Device> device_;
    const std::shared_ptr<const Program> program_;
    const RunOptions options_;
    const size_t most_streams_;
    /// After a shortage, fewer for so many inferences. Each shortage doubles that.
    size_t fitting_streams_ = most_streams_, inferences_until_retry_ = 0, patience_ = 64;
    mutable std::mutex mutex_;
    std::condition_variable returned_;
    std::vector<std::shared_ptr<StreamContext>> contexts_;
    /// The last one returned goes out first, as its graphs are the likeliest to fit.
    std::vector<StreamContext*> idle_;
};

} // namespace ov::nvidia_gpu
