// Runs a program on one stream, with an arena and the shapes that were recently bound in it.
#pragma once

#include <atomic>
#include <openvino/runtime/tensor.hpp>

#include "runtime/program.hpp"
#include "runtime/recent.hpp"

namespace ov::nvidia_gpu {

struct RunOptions {
    bool use_graphs;
    bool profile;
};

/// The host's side of one inference.
struct Call {
    const std::vector<ov::Tensor>& inputs;
    /// Each is resized to the shape of its result.
    std::vector<ov::Tensor>& outputs;
    /// When profiling, the device's time for each task.
    std::vector<float>& milliseconds;
};

class Worker {
public:
    Worker(std::shared_ptr<const Program> program, const RunOptions& options);

    void infer(const Call& call);
    /// For a program without symbols: does now what the first inferences would have to.
    void warm_up();
    size_t graph_count() const { return graph_count_; }

private:
    /// The program for one value of each symbol, with addresses in this worker's memory.
    struct Binding {
        std::vector<size_t> input_offsets;
        size_t input_bytes;
        std::vector<ov::Shape> output_shapes;
        std::vector<size_t> output_offsets;
        std::vector<Launch> copies_out;
        /// One for each task, and empty where its result is.
        std::vector<Launch> launches;

        cuda::Owned<CUgraphExec> graph;
        size_t runs = 0;
        /// Libraries load kernels in their first run, so that one is never captured.
        size_t capture_at = 1;
    };

    Binding& binding_for(const std::vector<int64_t>& symbols);
    Binding bind(const std::vector<int64_t>& symbols);
    void capture_if_due(Binding& binding);
    void run(Binding& binding);
    void enqueue(const Binding& binding);
    void count_graphs();

    const std::shared_ptr<const Program> program_;
    const RunOptions options_;
    Stream stream_;
    cuda::Buffer arena_;
    cuda::Buffer staging_{cuda::Buffer::Pinned};
    /// When profiling, one before each task and one after the last.
    std::vector<cuda::Owned<CUevent>> events_;
    Recent<std::vector<int64_t>, Binding> bindings_{64};
    /// The size of the workspace that the captured graphs point into.
    size_t captured_workspace_ = 0;
    std::atomic<size_t> graph_count_ = 0;
};

} // namespace ov::nvidia_gpu
