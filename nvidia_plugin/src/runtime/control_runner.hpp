// Runs the bodies of a branch or a loop, whose tensors stay on the device. The host drives them,
// until they can be captured as conditional nodes.
#pragma once

#include "runtime/execution.hpp"

namespace ov::nvidia_gpu {

constexpr auto endless_loop =
    "A loop has neither a trip count nor a condition, and would never end.";

/// The kernel that sets the conditions, if the segment ends in control flow that data decides, and
/// that conditional nodes may run.
std::optional<KernelSource> decider_for(const Segment& segment);

class ControlRunner {
public:
    using Tensors = std::vector<DeviceTensor>;

    ControlRunner(const ControlFlow& flow, const SegmentPlan& plan, Stream& stream,
                  bool use_graphs);

    /// The results last until the next run.
    Tensors run(const Tensors& operands, Evaluator evaluate);
    size_t graph_count() const;

private:
    Tensors branch(const Tensors& operands, bool condition);
    /// Runs a branch, and copies its results to where the other's go too.
    Tensors run_and_keep(size_t body, const Tensors& operands);
    /// Binds the branch that is not taken and runs it once, which a capture needs. Gives whether
    /// its results have the shapes of `taken`.
    bool rehearse(size_t body, const Tensors& operands, const Tensors& taken);
    Tensors loop(const ControlFlow::Loop& kind, const Tensors& tensors, int64_t trips);
    Tensors capture_loop(const ControlFlow::Loop& kind, const Tensors& operands);
    /// `trips` is null in a branch.
    void decide(CUgraphConditionalHandle handle, CUdeviceptr condition, bool wanted,
                CUdeviceptr trips = 0, bool advances = false);
    void capture_body(CUgraphConditionalHandle handle, CUgraphConditionalNodeType type,
                      const std::function<void()>& enqueue);

    /// Copies `tensor` into a buffer of our own, after the first `kept` bytes there. If that must
    /// grow, it gets room for `room` bytes.
    DeviceTensor keep(size_t buffer, size_t kept, const DeviceTensor& tensor, size_t room);
    DeviceTensor iteration_number(int64_t iteration);
    /// Waits for one number.
    int64_t ask(const DeviceTensor& tensor, Type type);

    const ControlFlow& flow_;
    Stream& stream_;
    const Kernel* const decider_;
    std::vector<std::unique_ptr<Execution>> bodies_;
    /// One for each result.
    std::vector<cuda::Buffer> kept_;
    /// 0, 1, 2, …, so that an iteration's number needs no trip from the host.
    cuda::Buffer numbers_;
    /// The iteration's number, in a loop on the device.
    cuda::Buffer turn_;
    const bool reads_number_;
    size_t questions_ = 0;

    struct Rehearsal {
        size_t drops;
        bool agrees;
    };
    /// By the operands' addresses and shapes.
    LruCache<std::vector<size_t>, Rehearsal> rehearsals_{64};
};

} // namespace ov::nvidia_gpu
