#include "runtime/control_runner.hpp"

#include "ir/host_values.hpp"

namespace ov::nvidia_gpu {

ControlRunner::ControlRunner(const ControlFlow& flow,
                             const std::vector<std::unique_ptr<Program>>& bodies, Stream& stream,
                             bool use_graphs)
    : flow_(flow), stream_(stream), kept_(flow.bodies[0]->outputs.size()) {
    for (const auto& body : bodies)
        bodies_.push_back(
            std::make_unique<Execution>(*body, stream, RunOptions{use_graphs, false}));
}

std::vector<DeviceTensor> ControlRunner::run(const std::vector<DeviceTensor>& operands) {
    if (const auto* kind = std::get_if<ControlFlow::Loop>(&flow_.kind))
        return loop(*kind, operands);
    const auto& results =
        bodies_[holds(operands[0]) ? 0 : 1]->run({operands.begin() + 1, operands.end()});
    return {results.begin(), results.end()};
}

std::vector<DeviceTensor> ControlRunner::loop(const ControlFlow::Loop& kind,
                                              const std::vector<DeviceTensor>& operands) {
    const int64_t given = read_element(download(operands[0], stream_).data(), element::i64, 0);
    int64_t trips = given < 0 ? INT64_MAX : given;
    const std::vector<DeviceTensor> tensors = part(operands, 2);
    const auto sliced = part(tensors, kind.carried, kind.carried + kind.sliced);
    for (const DeviceTensor& whole : sliced)
        trips = std::min<int64_t>(trips, whole.shape[0]);
    bool going = holds(operands[1]);
    if (going && trips == INT64_MAX && !kind.has_condition)
        OPENVINO_THROW("The loop has neither a trip count nor a condition, and would never end.");

    std::vector<DeviceTensor> results = part(tensors, 0, kind.carried);
    for (const Terminal& stacked : part(flow_.bodies[0]->outputs, 1 + kind.carried)) {
        DeviceTensor& empty = results.emplace_back(DeviceTensor{{0}, 0, 0});
        for (const Expr& extent : stacked.dims)
            empty.shape.push_back(extent.constant().value_or(0));
    }
    for (int64_t iteration = 0; going && iteration < trips; ++iteration) {
        std::vector<Argument> arguments{iteration_number(iteration)};
        arguments.insert(arguments.end(), results.begin(), results.begin() + kind.carried);
        for (const DeviceTensor& whole : sliced) {
            const size_t bytes = whole.bytes / whole.shape[0];
            arguments.emplace_back(
                DeviceTensor{ov::Shape(whole.shape.begin() + 1, whole.shape.end()),
                             whole.address + iteration * bytes, bytes});
        }
        arguments.insert(arguments.end(), tensors.begin() + kind.carried + kind.sliced,
                         tensors.end());

        const std::vector<Outcome>& outcomes = bodies_[0]->run(std::move(arguments));
        for (size_t k = 0; k < results.size(); ++k) {
            const DeviceTensor& next = outcomes[k + 1];
            const bool stacks = k >= kind.carried;
            DeviceTensor kept = keep(k, stacks ? results[k].bytes : 0, next);
            if (stacks) {
                kept.shape.insert(kept.shape.begin(), iteration);
                if (iteration > 0 && kept.shape != results[k].shape)
                    OPENVINO_THROW("A concatenated output changes its shape in iteration ",
                                   iteration, ", to ", next.shape, ".");
                ++kept.shape[0];
            }
            results[k] = kept;
        }
        going = !kind.has_condition || holds(outcomes[0]);
    }
    return results;
}

DeviceTensor ControlRunner::keep(size_t buffer, size_t kept, const DeviceTensor& tensor) {
    cuda::Buffer& memory = kept_[buffer];
    if (memory.lacks(kept + tensor.bytes)) {
        cuda::Buffer larger;
        larger.reserve(2 * (kept + tensor.bytes));
        stream_.finish(
            [&] { copy_on_device(larger.address(), {{}, memory.address(), kept}, stream_); });
        memory = std::move(larger);
    }
    copy_on_device(memory.address() + kept, tensor, stream_);
    return {tensor.shape, memory.address(), kept + tensor.bytes};
}

DeviceTensor ControlRunner::iteration_number(int64_t iteration) {
    constexpr size_t size = sizeof(int64_t);
    if (numbers_.lacks((iteration + 1) * size)) {
        cuda::Buffer larger;
        std::vector<int64_t> numbers(2 * iteration + 1024);
        std::iota(numbers.begin(), numbers.end(), 0);
        larger.reserve(numbers.size() * size);
        upload(larger.address(), numbers.data(), larger.size(), stream_);
        numbers_ = std::move(larger);
    }
    return {{}, numbers_.address() + iteration * size, size};
}

size_t ControlRunner::graph_count() const {
    size_t total = 0;
    for (const auto& body : bodies_)
        total += body->graph_count();
    return total;
}

} // namespace ov::nvidia_gpu
