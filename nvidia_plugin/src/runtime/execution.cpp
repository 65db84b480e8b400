#include "runtime/execution.hpp"

#include "ir/host_values.hpp"
#include "runtime/control_runner.hpp"

namespace ov::nvidia_gpu {
namespace {

Source source_on_host(size_t bytes) {
    return bytes < large_tensor_bytes ? Source::SmallOnHost : Source::LargeOnHost;
}

struct InputPlaces : Placement {
    /// Where the small inputs end, and where all from the host do.
    size_t small_bytes, host_bytes;
};

/// The `DeviceScalars` and the small inputs lie first, so that one copy moves them.
InputPlaces place_inputs(const std::vector<size_t>& sizes, const std::vector<Source>& sources,
                         size_t table_bytes) {
    InputPlaces places{
        {std::vector<size_t>(sizes.size()), aligned(table_bytes)}, table_bytes, table_bytes};
    for (const Source source : {Source::SmallOnHost, Source::LargeOnHost, Source::Device})
        for (size_t k = 0; k < sizes.size(); ++k) {
            if (sources[k] != source)
                continue;
            places.offsets[k] = places.bytes;
            if (sizes[k] != 0 && source != Source::Device)
                places.host_bytes = places.bytes + sizes[k];
            if (source == Source::SmallOnHost)
                places.small_bytes = places.host_bytes;
            places.bytes += aligned(sizes[k]);
        }
    return places;
}

} // namespace

Execution::Execution(const Program& program, Stream& stream, const RunOptions& options)
    : program_(program), stream_(stream), options_(options), states_(program.segments.size()) {
    for (size_t k = 0; k < states_.size(); ++k) {
        const SegmentPlan& segment = program.segments[k];
        while (options.profile && states_[k].events.size() <= segment.tasks.size())
            states_[k].events.push_back(cuda::make_event());
        if (const auto& flow = program.graph->segments[k].flow)
            states_[k].control =
                std::make_unique<ControlRunner>(*flow, segment.bodies, stream, options.use_graphs);
    }
}

Execution::~Execution() = default;

const std::vector<Outcome>& Execution::run(std::vector<Argument> arguments,
                                           const std::vector<bool>& to_host,
                                           const CacheView& caches) {
    if (program_.graph->counts_inferences) {
        ov::Tensor count(element::u64, {});
        *count.data<uint64_t>() = program_.inferences++;
        // A body runs again before the stream is waited for, and this goes through its staging.
        stream_.wait();
        arguments.emplace_back(count);
    }
    is_warming_up_ = false;
    symbols_.assign(program_.graph->symbol_count, 0);
    key_.assign(caches.addresses.begin(), caches.addresses.end());
    caches_ = caches;
    if (!caches.addresses.empty()) {
        set_symbol(program_.graph->caches.past, caches.past);
        set_symbol(program_.graph->caches.capacity, caches.capacity);
    }
    const Addresses none, *earlier = &none;
    for (size_t k = 0;; ++k) {
        const bool last = k + 1 == states_.size();
        Sides sides{{}, last ? to_host : std::vector<bool>()};
        for (const Argument& argument : arguments) {
            const auto* tensor = std::get_if<ov::Tensor>(&argument);
            sides.sources.push_back(tensor ? source_on_host(tensor->get_byte_size())
                                           : Source::Device);
        }
        sides.to_host.resize(program_.segments[k].results.size());
        read_symbols(k, arguments);
        key_ = join(std::move(key_), key_of(sides));
        Binding* binding;
        do {
            binding = &binding_for(k, sides, *earlier);
            pass_in(k, *binding, arguments);
            capture_if_due(k, *binding);
        } while (!launch(k, *binding));
        if (last)
            return binding->results;

        earlier = &binding->addresses;
        std::vector<DeviceTensor> tensors(binding->results.begin(), binding->results.end());
        if (const auto& control = states_[k].control)
            program_.explain_failure(program_.segments[k].tasks.back().step,
                                     [&] { tensors = control->run(tensors); });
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
    const Sides sides{each(sizes, source_on_host), std::vector(segment.results.size(), true)};
    key_ = key_of(sides);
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

std::vector<int64_t> Execution::key_of(const Sides& sides) const {
    std::vector<int64_t> key(sides.to_host.begin(), sides.to_host.end());
    for (const Source source : sides.sources)
        key.push_back(int64_t(source));
    return key;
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
    const bool is_new = !known || known->is_stale || !has_room(known->room);
    Binding& binding = is_new ? bindings.insert(key_, bind(segment, sides, earlier)) : *known;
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

bool Execution::has_room(const std::vector<int64_t>& room) const {
    if (room.empty())
        return true;
    const std::vector<int64_t> needed = Evaluator(symbols_)(program_.scalars.extents);
    return std::equal(needed.begin(), needed.end(), room.begin(), std::less_equal<>());
}

/// The symbols of the `DeviceScalars` as they will be when the caches are full, if that only makes
/// tensors larger.
std::vector<int64_t> Execution::planned_symbols() const {
    std::vector<int64_t> planned = symbols_;
    for (int symbol : program_.scalars.symbols())
        if (planned[symbol] >= caches_.past)
            planned[symbol] += caches_.headroom;
    return has_room(Evaluator(planned)(program_.scalars.extents)) ? planned : symbols_;
}

Execution::Binding Execution::bind(size_t segment, const Sides& sides, const Addresses& earlier) {
    const Graph& graph = *program_.graph;
    const SegmentPlan& plan = program_.segments[segment];
    SegmentState& state = states_[segment];
    Evaluator actual(symbols_), evaluate(planned_symbols());
    for (const Requirement& requirement : graph.segments[segment].requirements)
        graph.check(requirement, actual);

    const InputPlaces inputs = place_inputs(byte_sizes(plan.inputs, evaluate), sides.sources,
                                            program_.scalars.table().size() * sizeof(int64_t));
    BoundTasks tasks =
        program_.bind(plan, {evaluate, stream_, {}, is_warming_up_ && program_.times});
    const Placement& tensors = tasks.tensors;
    const std::vector<size_t> result_sizes = byte_sizes(plan.results, evaluate);
    std::vector<size_t> staged_sizes{inputs.host_bytes};
    for (size_t k = 0; k < result_sizes.size(); ++k)
        staged_sizes.push_back(sides.to_host[k] ? result_sizes[k] : 0);
    const Placement staged = place_in_sequence(staged_sizes);

    // Memory may move and old bindings may go, and a loop's last iteration may still need them.
    stream_.wait();
    if (state.arena.lacks(inputs.bytes + tensors.bytes) || state.staging.lacks(staged.bytes)) {
        for (size_t k = segment; k < states_.size(); ++k)
            states_[k].bindings.clear();
        state.arena.reserve(inputs.bytes + tensors.bytes);
        state.staging.reserve(staged.bytes);
    }

    Binding binding;
    binding.input_offsets = inputs.offsets;
    binding.staged_input_bytes = inputs.small_bytes;
    binding.room = evaluate(program_.scalars.extents);
    Addresses& addresses = binding.addresses = earlier;
    for (size_t k = 0; k < plan.inputs.size(); ++k)
        addresses[plan.inputs[k].value] = state.arena.address() + inputs.offsets[k];
    for (size_t k = 0; k < plan.tensors.size(); ++k)
        addresses[plan.tensors[k].value] =
            state.arena.address() + inputs.bytes + tensors.offsets[k];
    const auto address = [&](Value v) {
        if (v.as<KvCache>() || v.as<Append>())
            return caches_.addresses.at(v.as<KvCache>() ? v.as<KvCache>()->slot
                                                        : v.as<Append>()->slot);
        return (v->constant ? program_.weight_addresses : addresses).at(program_.memory_of(v));
    };
    tasks.resolve(address, state.arena.address() + inputs.bytes, state.arena.address());
    binding.work = std::move(tasks.work);
    for (size_t k = 0; k < plan.results.size(); ++k) {
        const Value result = plan.results[k].value;
        const std::vector<int64_t> shape =
            evaluate(graph.segments[segment].end ? result.dims() : graph.outputs[k].dims);
        binding.results.push_back(
            {{ov::Shape(shape.begin(), shape.end()), address(base_of(result)), result_sizes[k]},
             sides.to_host[k] ? state.staging.data() + staged.offsets[k + 1] : nullptr});
    }
    return binding;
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

void Execution::capture_if_due(size_t segment, Binding& binding) {
    if (!options_.use_graphs || binding.graph || binding.runs < binding.capture_at)
        return;
    cuda::Capture capture = cuda::capture(stream_.get(), [&] { enqueue(segment, binding, true); });
    binding.graph = std::move(capture.graph);
    if (binding.graph)
        return;
    // Backs off, in case every capture fails.
    binding.capture_at = 2 * binding.runs;
    program_.log->warn_once(
        "An inference runs without a CUDA Graph, which is slower. Its capture failed: " +
        capture.failure + ".");
}

bool Execution::launch(size_t segment, Binding& binding) {
    if (binding.graph)
        CUDA_CALL(cuGraphLaunch, binding.graph.get(), stream_.get());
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
    LaunchChain chain{stream_.get(), program_.launches_ahead};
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

size_t Execution::graph_count() const {
    size_t total = 0;
    for (const SegmentState& state : states_) {
        state.bindings.for_each([&](const Binding& binding) { total += bool(binding.graph); });
        total += state.control ? state.control->graph_count() : 0;
    }
    return total;
}

} // namespace ov::nvidia_gpu
