// Asynchronous requests, and the threads that run them.
#pragma once

#include <condition_variable>
#include <queue>
#include <thread>

#include "cuda/process.hpp"
#include "plugin/openvino_interface.hpp"
#include "runtime/cancellation.hpp"

namespace ov::nvidia_gpu {

/// Threads start when first needed, so synchronous users get none.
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

/// OpenVINO's request, except that a forked child never waits for the threads of its parent.
class AsyncRequest : public ov::IAsyncInferRequest {
public:
    template <class... Arguments> static auto make(const Arguments&... arguments) {
        return std::shared_ptr<AsyncRequest>(new AsyncRequest(arguments...), [](auto* request) {
            if (!cuda::is_forked())
                delete request;
        });
    }

    ~AsyncRequest() override { stop_and_wait(); }

    void infer() override {
        cuda::check_not_forked();
        IAsyncInferRequest::infer();
    }
    void start_async() override {
        cuda::check_not_forked();
        IAsyncInferRequest::start_async();
    }
    void wait() override {
        cuda::check_not_forked();
        IAsyncInferRequest::wait();
    }
    bool wait_for(const std::chrono::milliseconds& timeout) override {
        cuda::check_not_forked();
        return IAsyncInferRequest::wait_for(timeout);
    }

    void cancel() override {
        IAsyncInferRequest::cancel();
        cancellation_->raise();
    }

    void share(Cancellation& cancellation) {
        cancellation_ = &cancellation;
        cancellation.check = [this] { check_cancelled_state(); };
    }

private:
    using IAsyncInferRequest::IAsyncInferRequest;

    Cancellation* cancellation_ = nullptr;
};

} // namespace ov::nvidia_gpu
