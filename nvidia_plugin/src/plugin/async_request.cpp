#include "plugin/async_request.hpp"

namespace ov::nvidia_gpu {

ThreadPool::~ThreadPool() {
    // A forked child has none of the threads, and the queue as they left it.
    if (cuda::is_forked()) {
        new std::vector(std::move(threads_));
        return;
    }
    {
        const std::lock_guard lock(queue_->mutex);
        queue_->closed = true;
    }
    queue_->changed.notify_all();
    // Not joined: a thread may be the caller, or be waiting for a lock that the caller holds, such
    // as Python's. The plugin is never unloaded, so they can finish in their own time.
    for (std::thread& thread : threads_)
        thread.detach();
}

void ThreadPool::run(ov::threading::Task task) {
    // The task can finish, and the pool be destroyed, as soon as the lock is released.
    const std::shared_ptr<Queue> queue = queue_;
    const std::lock_guard lock(queue->mutex);
    if (queue->tasks.size() >= queue->idle_threads && threads_.size() < most_threads_)
        threads_.emplace_back(serve, queue);
    queue->tasks.push(std::move(task));
    queue->changed.notify_one();
}

void ThreadPool::serve(std::shared_ptr<Queue> queue) {
    std::unique_lock lock(queue->mutex);
    for (;;) {
        ++queue->idle_threads;
        queue->changed.wait(lock, [&] { return queue->closed || !queue->tasks.empty(); });
        --queue->idle_threads;
        if (queue->tasks.empty())
            return;
        ov::threading::Task task = std::move(queue->tasks.front());
        queue->tasks.pop();
        lock.unlock();
        std::exchange(task, nullptr)();
        lock.lock();
    }
}

} // namespace ov::nvidia_gpu
