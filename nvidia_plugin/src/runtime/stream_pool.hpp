// The workers of a compiled model. A request borrows one for each inference and owns none.
#pragma once

#include <condition_variable>

#include "runtime/stream_context.hpp"

namespace ov::nvidia_gpu {

class WorkerPool {
public:
    WorkerPool(std::shared_ptr<const cuda::Device> device, std::shared_ptr<const Program> program,
               const RunOptions& options, size_t most_workers);

    /// Waits if all the workers are busy.
    void use(const std::function<void(Worker&)>& action);
    /// Destroys the idle workers, with their memory and graphs. New ones are made on demand.
    void release_idle();
    size_t graph_count() const;

private:
    Worker& borrow();

    const std::shared_ptr<const cuda::Device> device_;
    const std::shared_ptr<const Program> program_;
    const RunOptions options_;
    const size_t most_workers_;
    mutable std::mutex mutex_;
    std::condition_variable returned_;
    std::vector<std::shared_ptr<Worker>> workers_;
    /// The last one returned goes out first, as its graphs are the likeliest to fit.
    std::vector<Worker*> idle_;
};

} // namespace ov::nvidia_gpu
