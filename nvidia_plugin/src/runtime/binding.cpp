// Binds a segment of an `Execution`: chooses its candidates, and places its tensors in memory.
#include "runtime/execution.hpp"

namespace ov::nvidia_gpu {
namespace {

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
    Addresses outside = placed_by_caller(segment, sides, evaluate);
    // Segments and bodies take turns, so each has its own room only for what it hands on.
    const bool shares = states_.size() > 1 || graph.is_body;
    const auto kept = those(plan.kept, [&](const Allocation& one) {
        return shares && outside.emplace(one.value, 0).second;
    });
    const Placement kept_places = place_in_sequence(byte_sizes(kept, evaluate));
    BoundTasks tasks =
        program_.bind(plan, {evaluate, stream_, {}, is_warming_up_ && program_.times}, outside);
    const Placement& tensors = tasks.tensors;
    const std::vector<size_t> result_sizes = byte_sizes(plan.results, evaluate);
    std::vector<size_t> staged_sizes{inputs.host_bytes};
    for (size_t k = 0; k < result_sizes.size(); ++k)
        staged_sizes.push_back(sides.targets[k].is_on_host ? result_sizes[k] : 0);
    const Placement staged = place_in_sequence(staged_sizes);

    // Memory may move and old bindings may go, and a loop's last iteration may still need them.
    stream_.wait();
    const size_t own_bytes = inputs.bytes + (shares ? kept_places.bytes : tensors.bytes);
    if (shares && stream_.scratch.lacks(tensors.bytes)) {
        ++stream_.history.drops;
        ++stream_.history.scratch_moves;
        stream_.scratch.reserve(tensors.bytes);
    }
    if (state.arena.lacks(own_bytes) || state.staging.lacks(staged.bytes)) {
        for (size_t k = segment; k < states_.size(); ++k)
            states_[k].bindings.clear();
        ++stream_.history.drops;
        state.arena.reserve(own_bytes);
        state.staging.reserve(staged.bytes);
    }

    const CUdeviceptr after_inputs = state.arena.address() + inputs.bytes;
    const CUdeviceptr start = shares ? stream_.scratch.address() : after_inputs;
    for (size_t k = 0; k < kept.size(); ++k)
        outside[kept[k].value] = after_inputs + kept_places.offsets[k];

    Binding binding;
    binding.scratch_moves = shares ? std::optional(stream_.history.scratch_moves) : std::nullopt;
    binding.input_offsets = inputs.offsets;
    binding.staged_input_bytes = inputs.small_bytes;
    binding.room = evaluate(program_.scalars.extents);
    Addresses& addresses = binding.addresses = earlier;
    for (size_t k = 0; k < plan.inputs.size(); ++k)
        addresses[plan.inputs[k].value] = state.arena.address() + inputs.offsets[k];
    for (size_t k = 0; k < plan.tensors.size(); ++k)
        addresses[plan.tensors[k].value] = start + tensors.offsets[k];
    for (const auto& [v, place] : outside)
        addresses[v] = place;
    const auto address = [&](Value v) {
        if (v.as<KvCache>() || v.as<Append>())
            return caches_.addresses.at(v.as<KvCache>() ? v.as<KvCache>()->slot
                                                        : v.as<Append>()->slot);
        return (v->constant ? program_.weight_addresses : addresses).at(program_.memory_of(v));
    };
    tasks.resolve(address, start, state.arena.address());
    binding.work = std::move(tasks.work);
    for (size_t k = 0; k < plan.results.size(); ++k) {
        const Value result = plan.results[k].value;
        const std::vector<int64_t> shape =
            evaluate(graph.segments[segment].end ? result.dims() : graph.outputs[k].dims);
        binding.results.push_back(
            {{ov::Shape(shape.begin(), shape.end()), address(base_of(result)), result_sizes[k],
              true},
             sides.targets[k].is_on_host ? state.staging.data() + staged.offsets[k + 1] : nullptr});
    }
    return binding;
}

Execution::Addresses Execution::placed_by_caller(size_t segment, const Sides& sides,
                                                 Evaluator& evaluate) const {
    const SegmentPlan& plan = program_.segments[segment];
    Addresses places;
    for (size_t k = 0; k < plan.inputs.size(); ++k)
        if (sides.sources[k] == Source::InPlace)
            places[plan.inputs[k].value] = sides.addresses[k];
    for (size_t k = 0; k < plan.results.size(); ++k) {
        const std::optional<DeviceTensor>& place = sides.targets[k].place;
        const Value result = base_of(plan.results[k].value);
        const auto is_whole = [&](const Allocation& tensor) {
            return tensor.value == result &&
                   byte_size(result.dims(), tensor.type, evaluate) == place->bytes;
        };
        if (place && any_of(plan.tensors, is_whole) &&
            evaluate(program_.graph->outputs[k].dims) ==
                std::vector<int64_t>(place->shape.begin(), place->shape.end()))
            places.emplace(result, place->address);
    }
    return places;
}

} // namespace ov::nvidia_gpu
