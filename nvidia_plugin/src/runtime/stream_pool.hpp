// The contexts of a compiled model. A request borrows one for each inference and owns none.
#pragma once

#include <condition_variable>

#include "runtime/stream_context.hpp"

namespace ov::nvidia_gpu {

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
