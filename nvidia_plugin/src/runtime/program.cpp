#include "runtime/program.hpp"

#include <openvino/runtime/exception.hpp>

#include "runtime/control_runner.hpp"
#include "runtime/state/cache_memory.hpp"
#include "support/errors.hpp"

namespace ov::nvidia_gpu {

size_t byte_size(const Dims& dims, Type type, Evaluator& evaluate) {
    // In floating point, where a product of absurd extents cannot wrap into a plausible one.
    double bytes = type.size();
    for (const Expr& extent : dims)
        bytes *= evaluate(extent);
    if (bytes < 0 || bytes > largest_extent)
        OPENVINO_THROW("The shapes give a tensor of ", bytes, " bytes, which no GPU can hold.");
    return bytes;
}

std::vector<size_t> byte_sizes(const std::vector<Allocation>& tensors, Evaluator& evaluate) {
    return each(tensors, [&](const Allocation& one) {
        return byte_size(one.value.dims(), one.type, evaluate);
    });
}

void SegmentPlan::list_as_planned() {
    for (size_t k = 0; k < tasks.size(); ++k) {
        const bool is_out = tasks[k].replaces != 0 && tasks[k].candidates.empty();
        tasks[k].latest->stands_aside = is_out;
        for (size_t back = 1; !is_out && back <= tasks[k].replaces; ++back)
            tasks[k - back].latest->stands_aside = true;
    }
}

Program::Program(std::shared_ptr<Graph> graph, const Precision& precision,
                 const ProgramContext& context)
    : ProgramContext(context), graph(std::move(graph)), storage(precision) {
    if (!this->graph->caches.list.empty())
        cache_mover = &kernels->add(ov::nvidia_gpu::cache_mover());
}

void Program::arrange(std::vector<Task> tasks) {
    for (Value v : graph->live())
        if (const auto* block = v.as<ConcatBuffer>())
            concat_buffers_[block->slot] = v;
    std::vector<std::vector<Task>> by_segment(1);
    for (Task& task : tasks) {
        const Value root = task.step.root;
        (root->constant ? constant_tasks_ : by_segment.back()).push_back(std::move(task));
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
}

void Program::load(WeightIndex& index) {
    for (size_t k = 0; k < segments.size(); ++k)
        if (const auto source = decider_for(graph->segments[k]))
            segments[k].decider = &kernels->add(*source);
    kernels->build();
    if (!kernels->prebuilt_failure.empty())
        log->warn_once("The prebuilt kernels are compiled again, because " +
                       kernels->prebuilt_failure + ".");
    const ValueMap<size_t> recipes = recipes_of(*graph, storage);
    std::vector<Allocation> missing;
    ValueSet present;
    index.forget_freed();
    for (const Allocation& weight : weights)
        if (const auto known = index.find(recipes.at(weight.value))) {
            weight_blocks_.insert(known->block);
            weight_addresses[weight.value] = known->address;
            present.insert(weight.value);
        } else {
            missing.push_back(weight);
        }
    Evaluator evaluate;
    const Placement places = place_in_sequence(byte_sizes(missing, evaluate));
    const auto block = std::make_shared<WeightBlock>();
    block->memory.reserve(places.bytes);
    block->sources = std::exchange(graph->host_data, {});
    weight_blocks_.insert(block);
    for (size_t k = 0; k < missing.size(); ++k)
        weight_addresses[missing[k].value] = block->memory.address() + places.offsets[k];

    Stream stream;
    compute_weights(each(missing, [](const Allocation& one) { return one.value; }), present,
                    stream);
    for (const Allocation& weight : missing)
        index.add(recipes.at(weight.value), {block, weight_addresses[weight.value]});
    for (SegmentPlan& segment : segments) {
        prepare(segment, stream);
        for (const auto& body : segment.bodies)
            body->load(index);
    }
}

void Program::compute_weights(const Values& wanted, const ValueSet& present, Stream& stream) {
    std::vector<Task> all = std::move(constant_tasks_), tasks;
    for (size_t k :
         loading_order(each(all, [](const Task& task) { return &task.step; }), wanted, present))
        tasks.push_back(std::move(all[k]));
    SegmentPlan plan = sequence(std::move(tasks), {});
    prepare(plan, stream);
    Evaluator evaluate;
    for (bool done = false; !done;) {
        BoundTasks bound = bind(plan, {evaluate, stream});
        cuda::Buffer scratch;
        scratch.reserve(bound.tensors.bytes);
        ValueMap<CUdeviceptr> addresses = weight_addresses;
        for (size_t k = 0; k < plan.tensors.size(); ++k)
            addresses[plan.tensors[k].value] = scratch.address() + bound.tensors.offsets[k];
        bound.resolve([&](Value v) { return addresses.at(v); }, scratch.address(), 0);
        done = true;
        stream.finish([&] {
            LaunchChain chain{stream.get()};
            for (size_t k = 0; done && k < bound.work.size(); ++k)
                done = enqueue(plan.tasks[k], bound.work[k], chain);
        });
    }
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
                if (kept.count(v))
                    result.kept.push_back(allocation(v));
            }
    }
    result.tasks = std::move(tasks);
    result.planner = MemoryPlanner(lifetimes);
    result.list_as_planned();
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

Work Program::bind(const Task& task, Binder& binder) const {
    const auto has_elements = [&](Value v) { return !contains(binder.evaluate(v.dims()), 0); };
    const Values results = task.step.outputs();
    std::optional<Work> work;
    for (size_t k = 0; !work && k < task.candidates.size() && any_of(results, has_elements); ++k)
        if ((work = task.candidates[k]->bind(binder)))
            work->candidate = task.candidates[k].get();
    if (!work) {
        OPENVINO_ASSERT(task.replaces || task.candidates.empty() || !any_of(results, has_elements));
        return {{}, 0, nullptr, task.replaces != 0};
    }
    // The order of the steps and the plan of memory follow from what each says that it touches.
    for (const Launch& launch : work->launches)
        for (const Operand& operand : launch.operands)
            OPENVINO_ASSERT(
                !operand.tensor || contains(results, operand.tensor) ||
                (operand.use == Operand::Reads && task.step.inputs.count(operand.tensor)));
    if (const std::string obstacle = std::exchange(binder.obstacle, "");
        !obstacle.empty() && !binder.is_trial)
        warn_of_slow(task.step, obstacle);

    return *std::move(work);
}

std::vector<Work> Program::bind_all(const Task* tasks, size_t count, Binder& binder) const {
    std::vector<Work> work(count);
    // Backward, so that a task comes before those that it may replace.
    for (size_t k = work.size(); k-- > 0;) {
        const Task& task = tasks[k];
        if (!work[k].stands_aside)
            explain_failure(task.step, [&] { work[k] = bind(task, binder); });
        for (size_t back = 1; work[k].candidate && back <= task.replaces; ++back) {
            work[k - back].stands_aside = true;
            binder.replaced.insert(tasks[k - back].step.root);
        }
    }
    return work;
}

BoundTasks Program::bind(const SegmentPlan& plan, Binder binder,
                         const ValueMap<CUdeviceptr>& outside) const {
    std::vector<size_t> sizes = byte_sizes(plan.tensors, binder.evaluate);
    BoundTasks bound{bind_all(plan.tasks.data(), plan.tasks.size(), binder), {}, {}};
    for (size_t k = 0; log->shows(Log::Level::DEBUG) && k < plan.tasks.size(); ++k)
        if (const Candidate* taken = bound.work[k].candidate;
            taken && !plan.tasks[k].step.root->constant)
            log->debug(text("The step for ", layer_of(plan.tasks[k].step), " is bound to ",
                            taken->name, "."));
    // What passes between tasks that stand aside needs no memory.
    ValueSet made;
    for (size_t k = 0; k < plan.tasks.size(); ++k)
        for (Value v : bound.work[k].stands_aside ? Values() : plan.tasks[k].step.outputs())
            made.insert(memory_of(v));
    for (size_t k = 0; k < sizes.size(); ++k)
        sizes[k] *= made.count(plan.tensors[k].value) && !outside.count(plan.tensors[k].value);
    bound.tensors = plan.planner.place(sizes);
    for (const Work& work : bound.work)
        bound.workspaces.push_back(plan.planner.add_workspace(
            bound.tensors, sizes, bound.workspaces.size(), work.workspace_bytes));
    return bound;
}

void BoundTasks::resolve(const std::function<CUdeviceptr(Value)>& address, CUdeviceptr arena,
                         CUdeviceptr scalars) {
    for (size_t k = 0; k < work.size(); ++k)
        work[k].resolve(address, arena + workspaces[k], scalars);
}

bool Program::enqueue(const Task& task, Work& work, LaunchChain& chain, bool capturing) const {
    bool accepted = true;
    explain_failure(task.step, [&] {
        for (auto launch = work.launches.begin(); accepted && launch != work.launches.end();
             ++launch)
            try {
                launch->enqueue(chain);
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
    } catch (const ov::Cancelled&) {
        throw;
    } catch (const std::exception& error) {
        if (origins(step).empty())
            throw;
        const std::string message =
            text("In the step for ", layer_of(step), ": ", reason_of(error));
        if (dynamic_cast<const cuda::OutOfMemory*>(&error))
            throw cuda::OutOfMemory(message);
        OPENVINO_THROW(message);
    }
}

std::string Program::layer_of(const Step& step) const {
    const Origins layers = origins(step);
    if (layers.empty())
        return "a copy";
    const bool by_anchor = step.anchor && !step.anchor->origins.empty();
    const Layer& layer = graph->layers[*(by_anchor ? step.anchor->origins : layers).begin()];
    return layer.type + " '" + layer.name + "'";
}

Origins Program::origins(const Step& step) const {
    Origins all;
    for (Value member : step.all_members())
        all.insert(member->origins.begin(), member->origins.end());
    return all;
}

} // namespace ov::nvidia_gpu
