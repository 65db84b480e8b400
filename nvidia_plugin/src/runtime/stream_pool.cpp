#include "runtime/stream_context.hpp"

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
    for (;;) {
        const auto [borrowed, is_alone] = borrow();
        std::unique_ptr<StreamContext, decltype(give_back)> context(borrowed, give_back);
        try {
            return action(*context);
        } catch (const cuda::OutOfMemory&) {
            if (!is_alone) {
                give_up(context.release());
                continue;
            }
            // The other streams were not the cause.
            const std::lock_guard lock(mutex_);
            fitting_streams_ = most_streams_;
            throw;
        }
    }
}

std::pair<StreamContext*, bool> StreamPool::borrow() {
    std::unique_lock lock(mutex_);
    if (inferences_until_retry_ != 0 && --inferences_until_retry_ == 0)
        fitting_streams_ = most_streams_;
    returned_.wait(lock, [this] { return !idle_.empty() || contexts_.size() < fitting_streams_; });
    if (idle_.empty())
        idle_.push_back(contexts_
                            .emplace_back(cuda::owned_on(
                                device_, std::make_unique<StreamContext>(program_, options_)))
                            .get());
    StreamContext* context = idle_.back();
    idle_.pop_back();
    return {context, fitting_streams_ == 1 && contexts_.size() == 1};
}

void StreamPool::give_up(StreamContext* context) {
    const std::lock_guard lock(mutex_);
    remove_where(contexts_, [&](auto& other) { return other.get() == context; });
    if (fitting_streams_ == most_streams_)
        inferences_until_retry_ = patience_ *= 2;
    fitting_streams_ = std::max<size_t>(contexts_.size(), 1);
    returned_.notify_all();
}

void StreamPool::release_idle() {
    const std::lock_guard lock(mutex_);
    remove_where(contexts_, [this](auto& context) { return contains(idle_, context.get()); });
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
