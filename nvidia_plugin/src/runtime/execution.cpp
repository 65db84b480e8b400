#include "runtime/execution.hpp"

#include "ir/host_values.hpp"
#include "runtime/control_runner.hpp"

namespace ov::nvidia_gpu {
namespace {

Source source_on_host(size_t bytes) {
    return bytes < large_tensor_bytes ? Source::SmallOnHost : Source::LargeOnHost;
}

Source source_of(const Argument& argument) {
    if (const auto* tensor = std::get_if<ov::Tensor>(&argument))
        return source_on_host(tensor->get_byte_size());
    const DeviceTensor& tensor = std::get<DeviceTensor>(argument);
    return tensor.stays && tensor.address % tensor_alignment == 0 ? Source::InPlace
                                                                  : Source::Device;
}

/// Enough for the lengths of real texts, within a bound on the nodes of all the graphs.
size_t most_bindings(const SegmentPlan& segment) {
    return std::clamp<size_t>((128 << 10) / (segment.tasks.size() + 1), 64, 1024);
}

} // namespace

Execution::SegmentState::SegmentState(const SegmentPlan& plan) : bindings(most_bindings(plan)) {}

Execution::Execution(const Program& program, Stream& stream, const RunOptions& options)
    : program_(program), stream_(stream), options_(options) {
    for (size_t k = 0; k < program.segments.size(); ++k) {
        const SegmentPlan& segment = program.segments[k];
        states_.emplace_back(segment);
        while (options.profile && states_[k].events.size() <= segment.tasks.size())
            states_[k].events.push_back(cuda::make_event());
        if (const auto& flow = program.graph->segments[k].flow)
            states_[k].control =
                std::make_unique<ControlRunner>(*flow, segment, stream, options.use_graphs);
    }
}

Execution::~Execution() = default;

const std::vector<Outcome>& Execution::run(std::vector<Argument> arguments, Targets targets,
                                           const CacheView& caches) {
    if (program_.graph->counts_inferences) {
        ov::Tensor count(element::u64, {});
        *count.data<uint64_t>() = program_.inferences++;
        // A body runs again before the stream is waited for, and this goes through its staging.
        stream_.wait();
        arguments.emplace_back(count);
    }
    is_warming_up_ = false;
    caches_ = caches;
    targets.resize(program_.segments.back().results.size());
    if (states_.size() == 1 || program_.graph->is_body)
        return run_segments(std::move(arguments), targets);

    // Where the host has read nothing that the device cannot decide on, one graph serves these
    // shapes.
    constexpr size_t most_unrolled_turns = 1024;
    const auto before = stream_.history;
    const std::vector<Outcome>& results = run_segments(arguments, targets);
    if (stream_.history.waits - stream_.history.decisions == before.waits - before.decisions &&
        stream_.history.turns - before.turns <= most_unrolled_turns)
        capture_if_due(first_->whole, first_->runs, [&] {
            const auto end = [](Stream* stream) {
                stream->is_capturing_whole = stream->is_in_conditional = false;
            };
            const std::unique_ptr<Stream, decltype(end)> scope(&stream_, end);
            stream_.is_capturing_whole = true;
            first_->results_of_whole = run_segments(arguments, targets);
            first_->drops_before_whole = stream_.history.drops;
        });
    return results;
}

const std::vector<Outcome>& Execution::run_segments(std::vector<Argument> arguments,
                                                    const Targets& targets) {
    symbols_.assign(program_.graph->symbol_count, 0);
    key_.assign(caches_.addresses.begin(), caches_.addresses.end());
    if (!caches_.addresses.empty()) {
        set_symbol(program_.graph->caches.past, caches_.past);
        set_symbol(program_.graph->caches.capacity, caches_.capacity);
    }
    add_to_key({{}, {}, targets});
    const Addresses none, *earlier = &none;
    for (size_t k = 0;; ++k) {
        const bool last = k + 1 == states_.size();
        Sides sides{each(arguments, source_of), std::vector<CUdeviceptr>(arguments.size()), {}};
        for (size_t j = 0; j < arguments.size(); ++j)
            if (sides.sources[j] == Source::InPlace)
                sides.addresses[j] = std::get<DeviceTensor>(arguments[j]).address;
        read_symbols(k, arguments);
        add_to_key(sides);
        sides.targets = last ? targets : Targets(program_.segments[k].results.size());
        Binding* binding;
        do {
            binding = &binding_for(k, sides, *earlier);
            if (k == 0)
                first_ = binding;
            // The caller's tensors are copied outside the graph.
            if (k != 0 || program_.graph->is_body || !stream_.is_capturing_whole)
                pass_in(k, *binding, arguments);
            if (binding->drops_before_whole != stream_.history.drops)
                binding->whole.graph = nullptr;
            if (binding->whole.graph) {
                CUDA_CALL(cuGraphLaunch, binding->whole.graph.get(), stream_.get());
                return binding->results_of_whole;
            }
            capture_if_due(k, *binding);
        } while (!launch(k, *binding));
        if (last)
            return binding->results;

        earlier = &binding->addresses;
        std::vector<DeviceTensor> tensors(binding->results.begin(), binding->results.end());
        if (const auto& control = states_[k].control)
            program_.explain_failure(program_.segments[k].tasks.back().step,
                                     [&] { tensors = control->run(tensors, Evaluator(symbols_)); });
        arguments.assign(tensors.begin(), tensors.end());
        // The segment's last task is its `HostSync`, whose time includes the control flow.
        if (options_.profile)
            CUDA_CALL(cuEventRecord, states_[k].events.back().get(), stream_.get());
    }
}

void Execution::warm_up() {
    const SegmentPlan& segment = program_.segments[0];
    Evaluator none;
    const std::vector<size_t> sizes = byte_sizes(segment.inputs, none);
    Sides sides{each(sizes, source_on_host), std::vector<CUdeviceptr>(sizes.size()), {}};
    const Targets targets(segment.results.size(), {true});
    key_.clear();
    add_to_key({{}, {}, targets});
    add_to_key(sides);
    sides.targets = targets;
    Binding* binding;
    do {
        is_warming_up_ = true;
        binding = &binding_for(0, sides, {});
        std::fill_n(states_[0].staging.data(), binding->staged_input_bytes, 0);
        for (size_t k = 0; k < sizes.size(); ++k)
            if (sides.sources[k] == Source::LargeOnHost)
                CUDA_CALL(cuMemsetD8Async, states_[0].arena.address() + binding->input_offsets[k],
                          0, sizes[k], stream_.get());
    } while (options_.use_graphs && !launch(0, *binding));
    capture_if_due(0, *binding);
}

void Execution::add_to_key(const Sides& sides) {
    for (const auto& [is_on_host, place] : sides.targets) {
        key_.push_back(place ? place->address : is_on_host);
        if (place)
            key_.insert(key_.end(), place->shape.begin(), place->shape.end());
    }
    for (size_t k = 0; k < sides.sources.size(); ++k)
        key_.insert(key_.end(), {int64_t(sides.sources[k]), int64_t(sides.addresses[k])});
}

void Execution::set_symbol(const Expr& symbol, int64_t value) {
    symbols_[symbol.atom()->id] = value;
    if (!program_.scalars.on_device(symbol.atom()->id))
        key_.push_back(value);
}

void Execution::read_symbols(size_t segment, const std::vector<Argument>& arguments) {
    const Segment& own = program_.graph->segments[segment];

    for (size_t k = 0; k < own.inputs.size(); ++k)
        for (size_t axis = 0; axis < own.inputs[k].dims.size(); ++axis)
            if (const Expr& extent = own.inputs[k].dims[axis]; !extent.is_constant())
                set_symbol(extent, shape_of(arguments[k])[axis]);
    std::map<size_t, std::vector<char>> contents;
    for (const auto& [input, position, symbol] : own.elements) {
        if (!contents.count(input))
            contents[input] = bytes_of(arguments[input], stream_);
        set_symbol(symbol,
                   read_element(contents[input].data(), own.inputs[input].value.type(), position));
    }
}

Execution::Binding& Execution::binding_for(size_t segment, const Sides& sides,
                                           const Addresses& earlier) {
    auto& bindings = states_[segment].bindings;
    Binding* known = bindings.find(key_);
    const bool is_new =
        !known || known->is_stale || !has_room(known->room) ||
        (known->scratch_moves && known->scratch_moves != stream_.history.scratch_moves);
    if (is_new) {
        Binding fresh = bind(segment, sides, earlier);
        // With more shapes than are kept, only those that come often repay a capture.
        if (bindings.is_full())
            fresh.own.capture_at = fresh.whole.capture_at = 8;
        stream_.history.drops += known || bindings.is_full();
        known = &bindings.insert(key_, std::move(fresh));
        count_graphs();
    }
    Binding& binding = *known;
    if (is_new || &binding != states_[segment].latest)
        publish(segment, binding);
    return binding;
}

void Execution::publish(size_t segment, const Binding& binding) {
    states_[segment].latest = &binding;
    for (size_t k = 0; k < binding.work.size(); ++k) {
        Task::Latest& latest = *program_.segments[segment].tasks[k].latest;
        latest.candidate.store(binding.work[k].candidate, std::memory_order_relaxed);
        latest.stands_aside.store(binding.work[k].stands_aside, std::memory_order_relaxed);
    }
}

void Execution::pass_in(size_t segment, const Binding& binding,
                        const std::vector<Argument>& arguments) {
    const SegmentState& state = states_[segment];
    if (const DeviceScalars& scalars = program_.scalars; !scalars.symbols().empty()) {
        Evaluator evaluate(symbols_);
        for (const Requirement& requirement : scalars.requirements)
            program_.graph->check(requirement, evaluate);
        const std::vector<int64_t> table = evaluate(scalars.table());
        std::copy(table.begin(), table.end(), reinterpret_cast<int64_t*>(state.staging.data()));
    }
    for (size_t k = 0; k < arguments.size(); ++k) {
        const size_t offset = binding.input_offsets[k];
        const auto* tensor = std::get_if<ov::Tensor>(&arguments[k]);
        if (source_of(arguments[k]) == Source::InPlace)
            continue;
        if (!tensor)
            copy_on_device(state.arena.address() + offset, std::get<DeviceTensor>(arguments[k]),
                           stream_);
        else if (source_on_host(tensor->get_byte_size()) == Source::SmallOnHost)
            copy_densely(*tensor, state.staging.data() + offset);
        else
            send(*tensor, state.staging.data() + offset, state.arena.address() + offset);
    }
}

/// The GPU takes each chunk while the host stages the next.
void Execution::send(const ov::Tensor& tensor, char* staging, CUdeviceptr to) {
    const size_t bytes = tensor.get_byte_size();
    const char* const data = static_cast<const char*>(tensor.data());
    const auto enqueue_from = [&](const char* from, size_t offset, size_t size) {
        CUDA_CALL(cuMemcpyHtoDAsync, to + offset, from + offset, size, stream_.get());
    };
    if (!is_dense(tensor)) {
        copy_densely(tensor, staging);
        enqueue_from(staging, 0, bytes);
    } else if (options_.pool && options_.pool->pin(data, bytes)) {
        enqueue_from(data, 0, bytes);
    } else {
        copy_in_chunks(staging, data, bytes,
                       [&](size_t offset, size_t size) { enqueue_from(staging, offset, size); });
    }
}

void Execution::capture_if_due(Replay& replay, size_t runs, const std::function<void()>& enqueue) {
    if (!options_.use_graphs || replay.graph || runs < replay.capture_at)
        return;
    cuda::Capture capture = cuda::capture(stream_.get(), enqueue);
    replay.graph = std::move(capture.graph);
    count_graphs();
    if (replay.graph)
        return;
    // Backs off, in case every capture fails.
    replay.capture_at = 2 * runs;
    program_.log->warn_once(
        "An inference runs without a CUDA Graph, which is slower. Its capture failed: " +
        capture.failure + ".");
}

void Execution::capture_if_due(size_t segment, Binding& binding) {
    if (!stream_.is_capturing_whole)
        capture_if_due(binding.own, binding.runs, [&] { enqueue(segment, binding, true); });
}

bool Execution::launch(size_t segment, Binding& binding) {
    if (stream_.is_capturing_whole)
        return enqueue(segment, binding, true);
    if (binding.own.graph)
        CUDA_CALL(cuGraphLaunch, binding.own.graph.get(), stream_.get());
    else
        binding.is_stale = !enqueue(segment, binding, false);
    ++binding.runs;
    return !binding.is_stale;
}

bool Execution::enqueue(size_t segment, Binding& binding, bool capturing) {
    const SegmentState& state = states_[segment];
    const auto mark = [&](size_t k) {
        if (options_.profile)
            CUDA_CALL(cuEventRecord, state.events[k].get(), stream_.get());
    };
    if (binding.staged_input_bytes != 0)
        CUDA_CALL(cuMemcpyHtoDAsync, state.arena.address(), state.staging.data(),
                  binding.staged_input_bytes, stream_.get());
    LaunchChain chain{stream_.get(), program_.launches_ahead && !stream_.is_in_conditional};
    for (size_t k = 0; k < binding.work.size(); ++k) {
        mark(k);
        if (!program_.enqueue(program_.segments[segment].tasks[k], binding.work[k], chain,
                              capturing))
            return false;
    }
    mark(binding.work.size());
    for (const Outcome& result : binding.results)
        if (result.staged && result.bytes != 0 && !result.is_large())
            CUDA_CALL(cuMemcpyDtoHAsync, result.staged, result.address, result.bytes,
                      stream_.get());
    return true;
}

std::vector<Timing> Execution::profile() const {
    std::vector<Timing> timings;
    for (size_t segment = 0; segment < states_.size() && options_.profile; ++segment) {
        const SegmentState& state = states_[segment];
        for (size_t k = 0; k + 1 < state.events.size(); ++k) {
            const Task& task = program_.segments[segment].tasks[k];
            const Candidate* taken = state.latest->work[k].candidate;
            timings.push_back(
                {cuda::milliseconds_between(state.events[k].get(), state.events[k + 1].get()),
                 taken || task.candidates.empty(), state.latest->work[k].stands_aside,
                 task.implementation(taken)});
        }
    }
    return timings;
}

void Execution::count_graphs() {
    graph_count_ = 0;
    for (const SegmentState& state : states_)
        state.bindings.for_each([&](const Binding& binding) {
            graph_count_ += bool(binding.own.graph) + bool(binding.whole.graph);
        });
}

size_t Execution::graph_count() const {
    size_t total = graph_count_;
    for (const SegmentState& state : states_)
        total += state.control ? state.control->graph_count() : 0;
    return total;
}

} // namespace ov::nvidia_gpu
