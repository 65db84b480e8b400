#include "runtime/program.hpp"

#include "runtime/state/cache_memory.hpp"
#include "support/errors.hpp"

namespace ov::nvidia_gpu {

std::vector<size_t> byte_sizes(const std::vector<Allocation>& tensors, Evaluator& evaluate) {
    std::vector<size_t> sizes;
    for (const Allocation& tensor : tensors) {
        // In floating point, where a product of absurd extents cannot wrap into a plausible one.
        double bytes = tensor.type.size();
        for (const Expr& extent : tensor.value.dims())
            bytes *= evaluate(extent);
        if (bytes < 0 || bytes > largest_extent)
            OPENVINO_THROW("The shapes give a tensor of ", bytes, " bytes, which no GPU can hold.");
        sizes.push_back(bytes);
    }
    return sizes;
}

Program::Program(std::shared_ptr<Graph> graph, const Precision& precision,
                 std::shared_ptr<KernelSet> kernels, std::shared_ptr<Log> log)
    : graph(std::move(graph)), storage(precision), kernels(std::move(kernels)),
      log(std::move(log)) {
    if (!this->graph->caches.list.empty())
        cache_mover = &this->kernels->add(ov::nvidia_gpu::cache_mover());
}

void Program::arrange(std::vector<Task> tasks) {
    for (Value v : graph->live())
        if (const auto* block = v.as<ConcatBuffer>())
            concat_buffers_[block->slot] = v;
    std::vector<Task> constant;
    std::vector<std::vector<Task>> by_segment(1);
    for (Task& task : tasks) {
        const Value root = task.step.root;
        (root->constant ? constant : by_segment.back()).push_back(std::move(task));
        if (root.as<HostSync>())
            by_segment.emplace_back();
    }
    // Backward, so that each segment knows what the later ones read.
    ValueSet needed;
    segments.resize(by_segment.size());
    for (size_t k = segments.size(); k-- > 0;) {
        const Segment& segment = graph->segments[k];
        Values results = segment.end ? segment.end->inputs : Values();
        for (size_t j = 0; !segment.end && j < graph->outputs.size(); ++j)
            results.push_back(graph->outputs[j].value);
        for (Value v : results)
            needed.insert(memory_of(base_of(v)));
        SegmentPlan& planned = segments[k] = sequence(std::move(by_segment[k]), needed);
        for (const Terminal& input : segment.inputs)
            planned.inputs.push_back(allocation(input.value));
        for (Value v : results)
            planned.results.push_back(allocation(v));
        for (const Task& task : planned.tasks)
            for (Value v : task.step.inputs)
                needed.insert(memory_of(v));
    }
    for (Value v : needed)
        if (v->constant) {
            weights.push_back(allocation(v));
            weight_addresses[v] = 0;
        }
    loading_ = sequence(std::move(constant), {});
}

void Program::load() {
    kernels->build();
    if (!kernels->prebuilt_failure.empty())
        log->warn_once("The prebuilt kernels are compiled again, because " +
                       kernels->prebuilt_failure + ".");
    Evaluator evaluate;
    const Placement weight_places = place_in_sequence(byte_sizes(weights, evaluate));
    weight_memory_.reserve(weight_places.bytes);
    for (size_t k = 0; k < weights.size(); ++k)
        weight_addresses[weights[k].value] = weight_memory_.address() + weight_places.offsets[k];

    Stream stream;
    prepare(loading_, stream);
    for (bool done = false; !done;) {
        BoundTasks bound = bind(loading_, evaluate, stream);
        cuda::Buffer scratch;
        scratch.reserve(bound.tensors.bytes);
        ValueMap<CUdeviceptr> addresses = weight_addresses;
        for (size_t k = 0; k < loading_.tensors.size(); ++k)
            addresses[loading_.tensors[k].value] = scratch.address() + bound.tensors.offsets[k];
        bound.resolve([&](Value v) { return addresses.at(v); }, scratch.address(), 0);
        done = true;
        stream.finish([&] {
            for (size_t k = 0; done && k < bound.work.size(); ++k)
                done = enqueue(loading_.tasks[k], bound.work[k], stream);
        });
    }
    for (SegmentPlan& segment : segments) {
        prepare(segment, stream);
        for (const auto& body : segment.bodies)
            body->load();
    }
    loading_ = {};
    graph->host_data.clear();
}

SegmentPlan Program::sequence(std::vector<Task> tasks, const ValueSet& kept) const {
    SegmentPlan result;
    std::vector<Lifetime> lifetimes;
    ValueMap<size_t> position;
    for (size_t k = 0; k < tasks.size(); ++k) {
        for (Value v : tasks[k].step.inputs)
            if (const auto known = position.find(memory_of(v)); known != position.end())
                lifetimes[known->second].last = std::max(lifetimes[known->second].last, k);
        for (Value output : tasks[k].step.outputs())
            if (const Value v = memory_of(output); position.count(v)) {
                lifetimes[position[v]].last = std::max(lifetimes[position[v]].last, k);
            } else if (!weight_addresses.count(v) && !v.as<Append>()) {
                position[v] = lifetimes.size();
                lifetimes.push_back({k, kept.count(v) ? tasks.size() : k});
                result.tensors.push_back(allocation(v));
            }
    }
    result.tasks = std::move(tasks);
    result.planner = MemoryPlanner(lifetimes);
    return result;
}

Value Program::memory_of(Value v) const {
    if (const auto* block = v.as<ConcatBuffer>())
        return concat_buffers_.at(block->slot);
    const auto place = slice_of(v->op);
    return place ? concat_buffers_.at(place->slot) : v;
}

void Program::prepare(SegmentPlan& plan, Stream& stream) const {
    for (Task& task : plan.tasks)
        explain_failure(task.step, [&] {
            remove_where(task.candidates, [&](auto& one) { return !one->prepare(stream, *log); });
        });
}

Work Program::bind(const Task& task, Binder binder) const {
    const auto has_elements = [&](Value v) { return !contains(binder.evaluate(v.dims()), 0); };
    const Values results = task.step.outputs();
    if (task.candidates.empty() || !any_of(results, has_elements))
        return {};
    std::optional<Work> work;
    for (size_t k = 0; !work; ++k)
        if ((work = task.candidates.at(k)->bind(binder)))
            work->candidate = task.candidates[k].get();
    // The order of the steps and the plan of memory follow from what each says that it touches.
    for (const Launch& launch : work->launches)
        for (const Operand& operand : launch.operands)
            OPENVINO_ASSERT(
                !operand.tensor || contains(results, operand.tensor) ||
                (operand.use == Operand::Reads && task.step.inputs.count(operand.tensor)));
    if (!binder.obstacle.empty())
        warn_of_slow(task.step, binder.obstacle);
    if (log->shows(Log::Level::DEBUG) && !task.step.root->constant)
        log->debug(text("The step for ", layer_of(task.step), " is bound to ",
                        work->candidate->name, "."));
    return *std::move(work);
}

BoundTasks Program::bind(const SegmentPlan& plan, Evaluator& evaluate, Stream& stream) const {
    const std::vector<size_t> sizes = byte_sizes(plan.tensors, evaluate);
    BoundTasks bound{{}, plan.planner.place(sizes), {}};
    for (const Task& task : plan.tasks) {
        explain_failure(task.step, [&] { bound.work.push_back(bind(task, {evaluate, stream})); });
        bound.workspaces.push_back(plan.planner.add_workspace(
            bound.tensors, sizes, bound.workspaces.size(), bound.work.back().workspace_bytes));
    }
    return bound;
}

void BoundTasks::resolve(const std::function<CUdeviceptr(Value)>& address, CUdeviceptr arena,
                         CUdeviceptr scalars) {
    for (size_t k = 0; k < work.size(); ++k)
        for (Launch& launch : work[k].launches)
            for (const auto& [use, value, tensor] : launch.operands)
                launch.words.push_back(value + (tensor                      ? address(tensor)
                                                : use == Operand::Workspace ? arena + workspaces[k]
                                                : use == Operand::Scalars   ? scalars
                                                                            : 0));
}

bool Program::enqueue(const Task& task, Work& work, Stream& stream, bool capturing) const {
    bool accepted = true;
    explain_failure(task.step, [&] {
        for (auto launch = work.launches.begin(); accepted && launch != work.launches.end();
             ++launch)
            try {
                launch->enqueue(stream.get());
            } catch (const Declined& refusal) {
                if (capturing)
                    throw;
                log->info(text("The step for ", layer_of(task.step),
                               " takes its next candidate, because ", refusal.what(), "."));
                std::get<std::shared_ptr<LibraryPlan>>(launch->work)->refusal = refusal.what();
                accepted = false;
            }
    });
    return accepted;
}

void Program::warn_of_slow(const Step& step, const std::string& reason) const {
    log->warn_once(text("The step for ", layer_of(step),
                        " runs as a slow generated kernel, because ", reason, "."));
}

void Program::explain_failure(const Step& step, const std::function<void()>& action) const {
    try {
        action();
    } catch (const std::exception& error) {
        if (origins(step).empty())
            throw;
        OPENVINO_THROW("In the step for ", layer_of(step), ": ", reason_of(error));
    }
}

std::string Program::layer_of(const Step& step) const {
    const Origins layers = origins(step);
    if (layers.empty())
        return "a copy";
    const Layer& layer = graph->layers[*layers.begin()];
    return layer.type + " '" + layer.name + "'";
}

Origins Program::origins(const Step& step) const {
    Origins all;
    for (Value member : step.all_members())
        all.insert(member->origins.begin(), member->origins.end());
    return all;
}

} // namespace ov::nvidia_gpu
