#include "runtime/stream_pool.hpp"

namespace ov::nvidia_gpu {

WorkerPool::WorkerPool(std::shared_ptr<const cuda::Device> device,
                       std::shared_ptr<const Program> program, const RunOptions& options,
                       size_t most_workers)
    : device_(std::move(device)), program_(std::move(program)), options_(options),
      most_workers_(most_workers) {}

void WorkerPool::use(const std::function<void(Worker&)>& action) {
    const auto give_back = [this](Worker* worker) {
        const std::lock_guard lock(mutex_);
        idle_.push_back(worker);
        // All, since the one that wakes may fail to replace a worker that was released meanwhile.
        returned_.notify_all();
    };
    const cuda::ContextScope scope(*device_);
    const std::unique_ptr<Worker, decltype(give_back)> worker(&borrow(), give_back);
    action(*worker);
}

Worker& WorkerPool::borrow() {
    std::unique_lock lock(mutex_);
    returned_.wait(lock, [this] { return !idle_.empty() || workers_.size() < most_workers_; });
    if (idle_.empty())
        return *workers_.emplace_back(
            cuda::owned_on(device_, std::make_unique<Worker>(program_, options_)));
    Worker* worker = idle_.back();
    idle_.pop_back();
    return *worker;
}

void WorkerPool::release_idle() {
    const std::lock_guard lock(mutex_);
    const auto is_idle = [this](const auto& worker) {
        return std::count(idle_.begin(), idle_.end(), worker.get()) != 0;
    };
    workers_.erase(std::remove_if(workers_.begin(), workers_.end(), is_idle), workers_.end());
    idle_.clear();
}

size_t WorkerPool::graph_count() const {
    const std::lock_guard lock(mutex_);
    size_t total = 0;
    for (const auto& worker : workers_)
        total += worker->graph_count();
    return total;
}

} // namespace ov::nvidia_gpu
