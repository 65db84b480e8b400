// Drives the bodies of a branch or a loop from the host. Their tensors stay on the device.
#pragma once

#include "runtime/execution.hpp"

namespace ov::nvidia_gpu {

class ControlRunner {
public:
    ControlRunner(const ControlFlow& flow, const std::vector<std::unique_ptr<Program>>& bodies,
                  Stream& stream, bool use_graphs);

    /// The results last until the next run.
    std::vector<DeviceTensor> run(const std::vector<DeviceTensor>& operands, Evaluator evaluate);
    size_t graph_count() const;

private:
    std::vector<DeviceTensor> loop(const ControlFlow::Loop& kind,
                                   const std::vector<DeviceTensor>& tensors, int64_t trips);
    /// Copies `tensor` into a buffer of the loop's own, after the first `kept` bytes there. If that
    /// must grow, it gets room for `room` bytes.
    DeviceTensor keep(size_t buffer, size_t kept, const DeviceTensor& tensor, size_t room);
    DeviceTensor iteration_number(int64_t iteration);
    bool holds(const DeviceTensor& condition) { return download(condition, stream_).at(0) != 0; }

    const ControlFlow& flow_;
    Stream& stream_;
    std::vector<std::unique_ptr<Execution>> bodies_;
    /// One for each result of a loop.
    std::vector<cuda::Buffer> kept_;
    /// 0, 1, 2, …, so that an iteration's number needs no trip from the host.
    cuda::Buffer numbers_;
    const bool reads_number_;
};

} // namespace ov::nvidia_gpu
