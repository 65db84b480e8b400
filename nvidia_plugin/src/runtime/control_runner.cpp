#include "runtime/control_runner.hpp"

#include "ir/host_values.hpp"

namespace ov::nvidia_gpu {

static bool reads_first_input(const Graph& body) {
    const Segment& first = body.segments[0];
    return body.users().count(first.inputs[0].value) ||
           any_of(first.elements, [](const InputElement& element) { return element.input == 0; });
}

ControlRunner::ControlRunner(const ControlFlow& flow,
                             const std::vector<std::unique_ptr<Program>>& bodies, Stream& stream,
                             bool use_graphs)
    : flow_(flow), stream_(stream), kept_(flow.bodies[0]->outputs.size()),
      reads_number_(std::holds_alternative<ControlFlow::Loop>(flow.kind) &&
                    reads_first_input(*flow.bodies[0])) {
    for (const auto& body : bodies)
        bodies_.push_back(
            std::make_unique<Execution>(*body, stream, RunOptions{use_graphs, false}));
}

std::vector<DeviceTensor> ControlRunner::run(const std::vector<DeviceTensor>& operands,
                                             Evaluator evaluate) {
    const auto* kind = std::get_if<ControlFlow::Loop>(&flow_.kind);
    const bool condition =
        flow_.condition ? evaluate(*flow_.condition) != 0 : holds(operands[kind ? 1 : 0]);
    if (!kind) {
        const auto& results =
            bodies_[condition ? 0 : 1]->run({operands.begin() + 1, operands.end()});
        return {results.begin(), results.end()};
    }
    const int64_t trips =
        !condition    ? 0
        : flow_.trips ? evaluate(*flow_.trips)
                      : read_element(download(operands[0], stream_).data(), element::i64, 0);
    return loop(*kind, part(operands, 2), trips < 0 ? INT64_MAX : trips);
}

std::vector<DeviceTensor> ControlRunner::loop(const ControlFlow::Loop& kind,
                                              const std::vector<DeviceTensor>& tensors,
                                              int64_t trips) {
    const auto sliced = part(tensors, kind.carried, kind.carried + kind.sliced);
    for (const DeviceTensor& whole : sliced)
        trips = std::min<int64_t>(trips, whole.shape[0]);
    if (trips == INT64_MAX && !kind.has_condition)
        OPENVINO_THROW("The loop has neither a trip count nor a condition, and would never end.");

    std::vector<DeviceTensor> results = part(tensors, 0, kind.carried);
    for (const Terminal& stacked : part(flow_.bodies[0]->outputs, 1 + kind.carried)) {
        DeviceTensor& empty = results.emplace_back(DeviceTensor{{0}, 0, 0});
        for (const Expr& extent : stacked.dims)
            empty.shape.push_back(extent.constant().value_or(0));
    }
    bool going = true;
    for (int64_t iteration = 0; going && iteration < trips; ++iteration) {
        ++stream_.history.turns;
        if (stream_.check_cancelled && !stream_.is_capturing_whole)
            stream_.check_cancelled();
        std::vector<Argument> arguments{reads_number_ ? iteration_number(iteration)
                                                      : DeviceTensor{{}, 0, 0}};
        // These are copied, since a result may take the place of one that another result still is.
        for (const DeviceTensor& carried : part(results, 0, kind.carried))
            arguments.emplace_back(DeviceTensor{carried.shape, carried.address, carried.bytes});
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
            const size_t before = stacks ? results[k].bytes : 0;
            // A stack of known height gets its room at once, unless that is absurd.
            const bool is_known =
                stacks && !kind.has_condition && double(trips) * next.bytes < largest_extent;
            DeviceTensor kept = keep(
                k, before, next,
                std::max<size_t>(before + next.bytes, is_known ? trips * next.bytes : 2 * before));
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

DeviceTensor ControlRunner::keep(size_t buffer, size_t kept, const DeviceTensor& tensor,
                                 size_t room) {
    cuda::Buffer& memory = kept_[buffer];
    if (memory.lacks(kept + tensor.bytes)) {
        cuda::Buffer larger;
        larger.reserve(std::max(room, 2 * memory.size()));
        stream_.finish(
            [&] { copy_on_device(larger.address(), {{}, memory.address(), kept}, stream_); });
        ++stream_.history.drops;
        memory = std::move(larger);
    }
    copy_on_device(memory.address() + kept, tensor, stream_);
    return {tensor.shape, memory.address(), kept + tensor.bytes, true};
}

DeviceTensor ControlRunner::iteration_number(int64_t iteration) {
    constexpr size_t size = sizeof(int64_t);
    if (numbers_.lacks((iteration + 1) * size)) {
        cuda::Buffer larger;
        std::vector<int64_t> numbers(2 * iteration + 1024);
        std::iota(numbers.begin(), numbers.end(), 0);
        larger.reserve(numbers.size() * size);
        upload(larger.address(), numbers.data(), larger.size(), stream_);
        ++stream_.history.drops;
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
