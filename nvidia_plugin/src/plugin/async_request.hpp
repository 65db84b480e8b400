#pragma once

#include "cuda/process.hpp"
#include "plugin/openvino_interface.hpp"

namespace ov::nvidia_gpu {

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

private:
    using IAsyncInferRequest::IAsyncInferRequest;
};

} // namespace ov::nvidia_gpu
