#include "runtime/stream_pool.hpp"

namespace ov::nvidia_gpu {

StreamPool::StreamPool(std::shared_ptr<const cuda::Device> device,
                       std::shared_ptr<const Program> program, const RunOptions& options,
                       size_t most_streams)
    : device_(std::move(device)), program_(std::move(program)), options_(options),
      most_streams_(most_streams) {}

void StreamPool::use(const std::function<void(StreamContext&)>& action) {
    const auto give_back = [this](StreamContext* context) {
        const std::lock_guard lock(mutex_);
        idle_.push_back(context);
        // All, since the one that wakes may fail to replace a context that was released meanwhile.
        returned_.notify_all();
    };
    const cuda::ContextScope scope(*device_);
    const std::unique_ptr<StreamContext, decltype(give_back)> context(&borrow(), give_back);
    action(*context);
}

StreamContext& StreamPool::borrow() {
    std::unique_lock lock(mutex_);
    returned_.wait(lock, [this] { return !idle_.empty() || contexts_.size() < most_streams_; });
    if (idle_.empty())
        return *contexts_.emplace_back(
            cuda::owned_on(device_, std::make_unique<StreamContext>(program_, options_)));
    StreamContext* context = idle_.back();
    idle_.pop_back();
    return *context;
}

void StreamPool::release_idle() {
    const std::lock_guard lock(mutex_);
    const auto is_idle = [this](const auto& context) {
        return std::count(idle_.begin(), idle_.end(), context.get()) != 0;
    };
    contexts_.erase(std::remove_if(contexts_.begin(), contexts_.end(), is_idle), contexts_.end());
    idle_.clear();
}

size_t StreamPool::graph_count() const {
    const std::lock_guard lock(mutex_);
    size_t total = 0;
    for (const auto& context : contexts_)
        total += context->graph_count();
    return total;
}

} // namespace ov::nvidia_gpu
