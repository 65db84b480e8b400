#pragma once

#include <condition_variable>
#include <queue>
#include <thread>

#include "plugin/openvino_interface.hpp"

namespace ov::nvidia_gpu {

/// Runs asynchronous requests. Threads start when first needed, so synchronous users get none.
class ThreadPool : public ov::threading::ITaskExecutor {
public:
    explicit ThreadPool(size_t most_threads) : most_threads_(most_threads) {}
    ~ThreadPool() override;

    void run(ov::threading::Task task) override;

private:
    /// Shared with the threads, since a task may hold the last reference to the pool.
    struct Queue {
        std::mutex mutex;
        std::condition_variable changed;
        std::queue<ov::threading::Task> tasks;
        size_t idle_threads = 0;
        bool closed = false;
    };

    static void serve(std::shared_ptr<Queue> queue);

    const size_t most_threads_;
    const std::shared_ptr<Queue> queue_ = std::make_shared<Queue>();
    std::vector<std::thread> threads_;
};

} // namespace ov::nvidia_gpu
