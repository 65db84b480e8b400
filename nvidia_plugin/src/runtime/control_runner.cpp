#include "runtime/control_runner.hpp"

#include "cuda/conditional.hpp"
#include "ir/host_values.hpp"

namespace ov::nvidia_gpu {
namespace {

bool reads_first_input(const Graph& body) {
    const Segment& first = body.segments[0];
    return body.users().count(first.inputs[0].value) ||
           any_of(first.elements, [](const InputElement& element) { return element.input == 0; });
}

bool needs_host(const std::shared_ptr<Graph>& body) {
    return body->segments.size() > 1 || !body->segments[0].elements.empty() ||
           body->counts_inferences;
}

std::vector<ov::Shape> shapes_of(const ControlRunner::Tensors& tensors) {
    return each(tensors, [](const DeviceTensor& tensor) { return tensor.shape; });
}

/// It is then copied, since a result may take the place of one that another result still is.
DeviceTensor as_carried(DeviceTensor tensor) {
    tensor.stays = false;
    return tensor;
}

} // namespace

std::optional<KernelSource> decider_for(const Segment& segment) {
    if (!segment.flow || any_of(segment.flow->bodies, needs_host))
        return std::nullopt;
    const ControlFlow& flow = *segment.flow;
    const auto* loop = std::get_if<ControlFlow::Loop>(&flow.kind);
    // The height of a stack would depend on the data.
    const bool suits = !loop ? !flow.condition
                             : (!flow.condition || !flow.trips || loop->has_condition) &&
                                   loop->sliced == 0 &&
                                   flow.bodies[0]->outputs.size() == 1 + loop->carried;
    if (!suits || !cuda::has_conditional_nodes())
        return std::nullopt;
    return KernelSource{
        "ops/control.cuh", 1,
        "u64 handle, const u8* condition, i64 wanted, i64* turn, i64 advances, const i64* trips, "
        "const u32* cancelled, u32* endless",
        "    decide(handle, condition, wanted, turn, advances, trips, cancelled, endless);\n"};
}

ControlRunner::ControlRunner(const ControlFlow& flow, const SegmentPlan& plan, Stream& stream,
                             bool use_graphs)
    : flow_(flow), stream_(stream), decider_(use_graphs ? plan.decider : nullptr),
      kept_(flow.bodies[0]->outputs.size()),
      reads_number_(std::holds_alternative<ControlFlow::Loop>(flow.kind) &&
                    reads_first_input(*flow.bodies[0])) {
    for (const auto& body : plan.bodies)
        bodies_.push_back(
            std::make_unique<Execution>(*body, stream, RunOptions{use_graphs, false}));
    if (decider_ && std::holds_alternative<ControlFlow::Loop>(flow.kind)) {
        turn_.reserve(sizeof(int64_t));
        stream.make_loop_flags();
    }
}

ControlRunner::Tensors ControlRunner::run(const Tensors& operands, Evaluator evaluate) {
    const auto* kind = std::get_if<ControlFlow::Loop>(&flow_.kind);
    if (decider_ && stream_.is_capturing_whole) {
        if (kind)
            return capture_loop(*kind, operands);
        // Older drivers have no node with two bodies.
        Tensors results;
        for (const size_t body : {0, 1}) {
            const auto handle = cuda::make_condition(stream_.get());
            decide(handle, operands[0].address, body == 0);
            capture_body(handle, CU_GRAPH_COND_TYPE_IF,
                         [&] { results = run_and_keep(body, operands); });
        }
        return results;
    }
    questions_ = 0;
    const bool condition =
        flow_.condition ? evaluate(*flow_.condition) : ask(operands[kind ? 1 : 0], element::u8);
    if (!kind)
        return branch(operands, condition);
    const int64_t trips = !condition    ? 0
                          : flow_.trips ? evaluate(*flow_.trips)
                                        : ask(operands[0], element::i64);
    return loop(*kind, part(operands, 2), trips < 0 ? INT64_MAX : trips);
}

int64_t ControlRunner::ask(const DeviceTensor& tensor, Type type) {
    ++questions_;
    return read_element(download(tensor, stream_).data(), type, 0);
}

ControlRunner::Tensors ControlRunner::branch(const Tensors& operands, bool condition) {
    const size_t taken = condition ? 0 : 1;
    if (!decider_) {
        const auto& results = bodies_[taken]->run({operands.begin() + 1, operands.end()});
        return {results.begin(), results.end()};
    }
    const Tensors results = run_and_keep(taken, operands);
    std::vector<size_t> key;
    for (const DeviceTensor& operand : operands)
        key = join(std::move(key), {operand.address}, operand.shape);
    const Rehearsal* known = rehearsals_.find(key);
    if (!known || (known->agrees && known->drops != stream_.history.drops)) {
        const bool agrees = rehearse(1 - taken, operands, results);
        known = &rehearsals_.insert(key, {stream_.history.drops, agrees});
    }
    stream_.history.decisions += known->agrees;
    return results;
}

ControlRunner::Tensors ControlRunner::run_and_keep(size_t body, const Tensors& operands) {
    Tensors results;
    for (const Outcome& result : bodies_[body]->run({operands.begin() + 1, operands.end()}))
        results.push_back(keep(results.size(), 0, result, result.bytes));
    return results;
}

bool ControlRunner::rehearse(size_t body, const Tensors& operands, const Tensors& taken) {
    // Only what is taken may report an overflow, or fail.
    stream_.finish([] {});
    Tensors other;
    try {
        stream_.finish([&] {
            const auto& results = bodies_[body]->run({operands.begin() + 1, operands.end()});
            other.assign(results.begin(), results.end());
        });
    } catch (const Overflow&) {
    } catch (const InvalidModel&) {
    } catch (const cuda::OutOfMemory&) {
    }
    return !other.empty() && shapes_of(other) == shapes_of(taken);
}

void ControlRunner::decide(CUgraphConditionalHandle handle, CUdeviceptr condition, bool wanted,
                           CUdeviceptr trips, bool advances) {
    const auto flags = reinterpret_cast<uintptr_t>(stream_.loop_flags());
    std::vector<uint64_t> arguments{handle,
                                    condition,
                                    wanted,
                                    turn_.address(),
                                    advances,
                                    trips,
                                    flags + offsetof(Stream::LoopFlags, cancelled),
                                    flags + offsetof(Stream::LoopFlags, endless)};
    decider_->launch(1, arguments, stream_.get(), false);
}

void ControlRunner::capture_body(CUgraphConditionalHandle handle, CUgraphConditionalNodeType type,
                                 const std::function<void()>& enqueue) {
    stream_.is_in_conditional = true;
    cuda::capture_conditional(stream_.get(), handle, type, enqueue);
    stream_.is_in_conditional = false;
}

ControlRunner::Tensors ControlRunner::capture_loop(const ControlFlow::Loop& kind,
                                                   const Tensors& operands) {
    Tensors results;
    std::vector<Argument> arguments{
        DeviceTensor{{}, turn_.address(), reads_number_ ? turn_.size() : 0}};
    for (const DeviceTensor& first : part(operands, 2, 2 + kind.carried)) {
        results.push_back(keep(results.size(), 0, first, first.bytes));
        arguments.emplace_back(as_carried(results.back()));
    }
    arguments.insert(arguments.end(), operands.begin() + 2 + kind.carried, operands.end());
    const auto handle = cuda::make_condition(stream_.get());
    decide(handle, operands[1].address, true, operands[0].address);
    capture_body(handle, CU_GRAPH_COND_TYPE_WHILE, [&] {
        const std::vector<Outcome>& outcomes = bodies_[0]->run(arguments);
        for (size_t k = 0; k < results.size(); ++k)
            keep(k, 0, outcomes[k + 1], results[k].bytes);
        decide(handle, kind.has_condition ? outcomes[0].address : 0, true, operands[0].address,
               true);
    });
    return results;
}

ControlRunner::Tensors ControlRunner::loop(const ControlFlow::Loop& kind, const Tensors& tensors,
                                           int64_t trips) {
    const auto sliced = part(tensors, kind.carried, kind.carried + kind.sliced);
    for (const DeviceTensor& whole : sliced)
        trips = std::min<int64_t>(trips, whole.shape[0]);
    if (trips == INT64_MAX && !kind.has_condition)
        OPENVINO_THROW(endless_loop);

    std::vector<DeviceTensor> results = part(tensors, 0, kind.carried);
    for (const Terminal& stacked : part(flow_.bodies[0]->outputs, 1 + kind.carried)) {
        DeviceTensor& empty = results.emplace_back(DeviceTensor{{0}, 0, 0});
        for (const Expr& extent : stacked.dims)
            empty.shape.push_back(extent.constant().value_or(0));
    }
    // A conditional node can take over once a turn has run, if none changes a shape.
    bool going = true, is_steady = decider_ && trips != 0;
    for (int64_t iteration = 0; going && iteration < trips; ++iteration) {
        stream_.history.turns += !decider_;
        if (!stream_.is_capturing_whole)
            stream_.cancellation->check();
        std::vector<Argument> arguments{reads_number_ ? iteration_number(iteration)
                                                      : DeviceTensor{{}, 0, 0}};
        for (const DeviceTensor& carried : part(results, 0, kind.carried))
            arguments.emplace_back(as_carried(carried));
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
            is_steady &= kept.shape == results[k].shape;
            results[k] = kept;
        }
        going = !kind.has_condition || ask(outcomes[0], element::u8);
    }
    stream_.history.decisions += is_steady ? questions_ : 0;
    // A run that asked nothing is still no model for the next.
    stream_.history.waits += decider_ && !is_steady;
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
