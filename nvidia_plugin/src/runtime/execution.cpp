#include "runtime/execution.hpp"

#include "ir/host_values.hpp"
#include "runtime/control_runner.hpp"

namespace ov::nvidia_gpu {
namespace {

/// The table of live numbers and the inputs from the host lie first, so that one copy moves them.
std::pair<Placement, size_t> place_inputs(const std::vector<size_t>& sizes,
                                          const std::vector<bool>& from_host, size_t table_bytes) {
    Placement placement{std::vector<size_t>(sizes.size()), aligned(table_bytes)};
    size_t staged = table_bytes;
    for (const bool host : {true, false})
        for (size_t k = 0; k < sizes.size(); ++k)
            if (from_host[k] == host) {
                placement.offsets[k] = placement.bytes;
                staged = host && sizes[k] ? placement.bytes + sizes[k] : staged;
                placement.bytes += aligned(sizes[k]);
            }
    return {placement, staged};
}

} // namespace

Execution::Execution(const Program& program, Stream& stream, const RunOptions& options)
    : program_(program), stream_(stream), options_(options), stages_(program.segments.size()) {
    for (size_t k = 0; k < stages_.size(); ++k) {
        const Sequence& segment = program.segments[k];
        while (options.profile && stages_[k].events.size() <= segment.tasks.size())
            stages_[k].events.push_back(cuda::make_event());
        if (const auto& flow = program.graph->segments[k].flow)
            stages_[k].control =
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
    symbols_.assign(program_.graph->symbol_count, 0);
    key_.assign(caches.addresses.begin(), caches.addresses.end());
    caches_ = caches;
    if (!caches.addresses.empty()) {
        set_symbol(program_.graph->caches.past, caches.past);
        set_symbol(program_.graph->caches.capacity, caches.capacity);
    }
    const Addresses none, *earlier = &none;
    for (size_t k = 0;; ++k) {
        const bool last = k + 1 == stages_.size();
        Sides sides{{}, last ? to_host : std::vector<bool>()};
        for (const Argument& argument : arguments)
            sides.from_host.push_back(std::holds_alternative<ov::Tensor>(argument));
        sides.to_host.resize(program_.segments[k].results.size());
        read_symbols(k, arguments);
        Binding& binding = binding_for(k, sides, *earlier);
        pass_in(k, binding, arguments);
        stream_.restore_workspace();
        capture_if_due(k, binding);
        launch(k, binding);
        if (last)
            return binding.results;

        earlier = &binding.addresses;
        std::vector<DeviceTensor> tensors(binding.results.begin(), binding.results.end());
        if (const auto& control = stages_[k].control)
            program_.explain_failure(program_.segments[k].tasks.back().step,
                                     [&] { tensors = control->run(tensors); });
        arguments.assign(tensors.begin(), tensors.end());
        // The segment's last task is its `Break`, whose time includes the control flow.
        if (options_.profile)
            CUDA_CALL(cuEventRecord, stages_[k].events.back().get(), stream_.get());
    }
}

void Execution::warm_up() {
    const Sequence& segment = program_.segments[0];
    const Sides sides{std::vector(segment.inputs.size(), true),
                      std::vector(segment.results.size(), true)};
    Binding& binding = binding_for(0, sides, {});
    if (!options_.use_graphs)
        return;
    std::fill_n(stages_[0].staging.data(), binding.staged_input_bytes, 0);
    launch(0, binding);
    capture_if_due(0, binding);
}

void Execution::set_symbol(const Expr& symbol, int64_t value) {
    symbols_[symbol.atom()->id] = value;
    if (!program_.live.is_live(symbol.atom()->id))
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
    key_.insert(key_.end(), sides.from_host.begin(), sides.from_host.end());
    key_.insert(key_.end(), sides.to_host.begin(), sides.to_host.end());
    auto& bindings = stages_[segment].bindings;
    Binding* known = bindings.find(key_);
    const bool is_new = !known || !has_room(known->live_room);
    Binding& binding = is_new ? bindings.insert(key_, bind(segment, sides, earlier)) : *known;
    if (is_new || &binding != stages_[segment].latest)
        publish(segment, binding);
    return binding;
}

void Execution::publish(size_t segment, const Binding& binding) {
    stages_[segment].latest = &binding;
    for (size_t k = 0; k < binding.launches.size(); ++k)
        program_.segments[segment].tasks[k].latest->store(binding.launches[k].implementation,
                                                          std::memory_order_relaxed);
}

bool Execution::has_room(const std::vector<int64_t>& room) const {
    if (room.empty())
        return true;
    const std::vector<int64_t> needed = Evaluator(symbols_)(program_.live.extents);
    return std::equal(needed.begin(), needed.end(), room.begin(), std::less_equal<>());
}

/// The live symbols as they will be when the caches are full, if that only makes tensors larger.
std::vector<int64_t> Execution::planned_symbols() const {
    std::vector<int64_t> planned = symbols_;
    for (int symbol : program_.live.symbols())
        if (planned[symbol] >= caches_.past)
            planned[symbol] += caches_.headroom;
    return has_room(Evaluator(planned)(program_.live.extents)) ? planned : symbols_;
}

Execution::Binding Execution::bind(size_t segment, const Sides& sides, const Addresses& earlier) {
    const Graph& graph = *program_.graph;
    const Sequence& sequence = program_.segments[segment];
    Stage& stage = stages_[segment];
    Binding binding;
    binding.symbols = planned_symbols();
    Evaluator actual(symbols_), evaluate(binding.symbols);
    for (const Requirement& requirement : graph.segments[segment].requirements)
        graph.check(requirement, actual);

    const auto [inputs, staged_bytes] =
        place_inputs(byte_sizes(sequence.inputs, evaluate), sides.from_host,
                     program_.live.table().size() * sizeof(int64_t));
    const Placement tensors = sequence.planner.place(byte_sizes(sequence.tensors, evaluate));
    const std::vector<size_t> result_sizes = byte_sizes(sequence.results, evaluate);
    std::vector<size_t> staged_sizes{staged_bytes};
    for (size_t k = 0; k < result_sizes.size(); ++k)
        staged_sizes.push_back(sides.to_host[k] ? result_sizes[k] : 0);
    const Placement staged = place_in_sequence(staged_sizes);

    // Memory may move and old bindings may go, and a loop's last iteration may still need them.
    stream_.wait();
    if (stage.arena.lacks(inputs.bytes + tensors.bytes) || stage.staging.lacks(staged.bytes)) {
        for (size_t k = segment; k < stages_.size(); ++k)
            stages_[k].bindings.clear();
        stage.arena.reserve(inputs.bytes + tensors.bytes);
        stage.staging.reserve(staged.bytes);
    }

    binding.input_offsets = inputs.offsets;
    binding.staged_input_bytes = staged_bytes;
    binding.live_room = evaluate(program_.live.extents);
    Addresses& addresses = binding.addresses = earlier;
    for (size_t k = 0; k < sequence.inputs.size(); ++k)
        addresses[sequence.inputs[k].value] = stage.arena.address() + inputs.offsets[k];
    for (size_t k = 0; k < sequence.tensors.size(); ++k)
        addresses[sequence.tensors[k].value] =
            stage.arena.address() + inputs.bytes + tensors.offsets[k];
    Binder binder = binder_for(segment, binding, evaluate);
    for (const Task& task : sequence.tasks)
        binding.launches.push_back(program_.bind(task, binder));
    for (size_t k = 0; k < sequence.results.size(); ++k) {
        const Value result = sequence.results[k].value;
        const std::vector<int64_t> shape =
            evaluate(graph.segments[segment].end ? result.dims() : graph.outputs[k].dims);
        binding.results.push_back(
            {{ov::Shape(shape.begin(), shape.end()), binder.address(base_of(result)),
              result_sizes[k]},
             sides.to_host[k] ? stage.staging.data() + staged.offsets[k + 1] : nullptr});
    }
    return binding;
}

Binder Execution::binder_for(size_t segment, const Binding& binding, Evaluator& evaluate) const {
    return {
        evaluate,
        [this, &addresses = binding.addresses](Value v) {
            if (v.as<Cache>() || v.as<Append>())
                return caches_.addresses.at(v.as<Cache>() ? v.as<Cache>()->slot
                                                          : v.as<Append>()->slot);
            return (v->constant ? program_.weight_addresses : addresses).at(program_.memory_of(v));
        },
        stream_, stages_[segment].arena.address()};
}

void Execution::pass_in(size_t segment, const Binding& binding,
                        const std::vector<Argument>& arguments) {
    const Stage& stage = stages_[segment];
    if (const LiveNumbers& live = program_.live; !live.symbols().empty()) {
        Evaluator evaluate(symbols_);
        for (const Requirement& requirement : live.requirements)
            program_.graph->check(requirement, evaluate);
        const std::vector<int64_t> table = evaluate(live.table());
        std::copy(table.begin(), table.end(), reinterpret_cast<int64_t*>(stage.staging.data()));
    }
    for (size_t k = 0; k < arguments.size(); ++k)
        if (const auto* tensor = std::get_if<ov::Tensor>(&arguments[k]))
            copy_densely(*tensor, stage.staging.data() + binding.input_offsets[k]);
        else
            copy_on_device(stage.arena.address() + binding.input_offsets[k],
                           std::get<DeviceTensor>(arguments[k]), stream_);
}

void Execution::capture_if_due(size_t segment, Binding& binding) {
    if (binding.workspace_moves != stream_.workspace_moves())
        binding.graph.reset();
    if (!options_.use_graphs || binding.graph || binding.runs < binding.capture_at)
        return;
    binding.workspace_moves = stream_.workspace_moves();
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

void Execution::launch(size_t segment, Binding& binding) {
    if (binding.graph)
        CUDA_CALL(cuGraphLaunch, binding.graph.get(), stream_.get());
    else
        enqueue(segment, binding, false);
    ++binding.runs;
}

void Execution::enqueue(size_t segment, Binding& binding, bool capturing) {
    const Stage& stage = stages_[segment];
    const auto mark = [&](size_t k) {
        if (options_.profile)
            CUDA_CALL(cuEventRecord, stage.events[k].get(), stream_.get());
    };
    if (binding.staged_input_bytes != 0)
        CUDA_CALL(cuMemcpyHtoDAsync, stage.arena.address(), stage.staging.data(),
                  binding.staged_input_bytes, stream_.get());
    for (size_t k = 0; k < binding.launches.size(); ++k) {
        mark(k);
        const Task& task = program_.segments[segment].tasks[k];
        const auto bind_again = [&] {
            Evaluator evaluate(binding.symbols);
            Binder binder = binder_for(segment, binding, evaluate);
            Launch next = program_.bind(task, binder);
            task.latest->store(next.implementation);
            return next;
        };
        // A refusal in a capture may be of the capture, so only the run that follows counts.
        program_.enqueue(task, binding.launches[k],
                         capturing ? std::function<Launch()>() : bind_again);
    }
    mark(binding.launches.size());
    for (const Outcome& result : binding.results)
        if (result.staged && result.bytes != 0)
            CUDA_CALL(cuMemcpyDtoHAsync, result.staged, result.address, result.bytes,
                      stream_.get());
}

std::vector<Timing> Execution::profile() const {
    std::vector<Timing> timings;
    for (size_t segment = 0; segment < stages_.size() && options_.profile; ++segment) {
        const Stage& stage = stages_[segment];
        for (size_t k = 0; k + 1 < stage.events.size(); ++k) {
            const Task& task = program_.segments[segment].tasks[k];
            const Launch& launch = stage.latest->launches[k];
            timings.push_back(
                {cuda::milliseconds_between(stage.events[k].get(), stage.events[k + 1].get()),
                 launch.enqueue || !task.operation, task.implementation(launch.implementation)});
        }
    }
    return timings;
}

size_t Execution::graph_count() const {
    size_t total = 0;
    for (const Stage& stage : stages_) {
        stage.bindings.for_each([&](const Binding& binding) { total += bool(binding.graph); });
        total += stage.control ? stage.control->graph_count() : 0;
    }
    return total;
}

} // namespace ov::nvidia_gpu
