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
    : graph(std::move(graph)), storage(precision), kernel_set(std::move(kernels)),
      log(std::move(log)) {
    if (!this->graph->caches.list.empty())
        cache_mover = &kernel_set->add(ov::nvidia_gpu::cache_mover());
}

void Program::arrange(std::vector<Task> tasks) {
    for (Value v : graph->live())
        if (const auto* block = v.as<Shared>())
            shared_[block->slot] = v;
    std::vector<Task> constant;
    std::vector<std::vector<Task>> by_segment(1);
    for (Task& task : tasks) {
        const Value root = task.step.root;
        (root->constant ? constant : by_segment.back()).push_back(std::move(task));
        if (root.as<Break>())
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
        Sequence& planned = segments[k] = sequence(std::move(by_segment[k]), needed);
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
    kernels.build();
    if (!kernels.prebuilt_failure.empty())
        log->warn_once("The prebuilt kernels are compiled again, because " +
                       kernels.prebuilt_failure + ".");
    Evaluator evaluate;
    const Placement weight_places = place_in_sequence(byte_sizes(weights, evaluate));
    weight_memory_.reserve(weight_places.bytes);
    for (size_t k = 0; k < weights.size(); ++k)
        weight_addresses[weights[k].value] = weight_memory_.address() + weight_places.offsets[k];

    const Placement places = loading_.planner.place(byte_sizes(loading_.tensors, evaluate));
    cuda::Buffer scratch;
    scratch.reserve(places.bytes);
    ValueMap<CUdeviceptr> addresses = weight_addresses;
    for (size_t k = 0; k < loading_.tensors.size(); ++k)
        addresses[loading_.tensors[k].value] = scratch.address() + places.offsets[k];

    Stream stream;
    Binder binder{evaluate, [&](Value v) { return addresses.at(v); }, stream};
    stream.finish([&] {
        for (const Task& task : loading_.tasks) {
            explain_failure(task.step, [&] { task.operation->prepare(stream, *log); });
            Launch launch = bind(task, binder);
            enqueue(task, launch, [&] { return bind(task, binder); });
        }
    });
    for (Sequence& segment : segments) {
        for (const Task& task : segment.tasks)
            if (task.operation)
                explain_failure(task.step, [&] { task.operation->prepare(stream, *log); });
        for (const auto& body : segment.bodies)
            body->load();
    }
    loading_ = {};
    graph->host_data.clear();
}

Sequence Program::sequence(std::vector<Task> tasks, const ValueSet& kept) const {
    Sequence result;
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
    if (const auto* block = v.as<Shared>())
        return shared_.at(block->slot);
    const auto home = home_of(v->op);
    return home ? shared_.at(home->slot) : v;
}

Launch Program::bind(const Task& task, Binder& binder) const {
    const auto has_elements = [&](Value v) { return !contains(binder.evaluate(v.dims()), 0); };
    const Values results = task.step.outputs();
    Launch launch;
    if (!task.operation || std::none_of(results.begin(), results.end(), has_elements))
        return launch;
    explain_failure(task.step, [&] { launch = task.operation->bind(binder); });
    if (!launch.slow_because.empty())
        warn_of_slow(task.step, launch.slow_because);
    if (log->shows(Log::Level::DEBUG) && !task.step.root->constant)
        log->debug(text("The step for ", layer_of(task.step), " is bound to ",
                        task.implementation(launch.implementation), "."));
    return launch;
}

void Program::enqueue(const Task& task, Launch& launch,
                      const std::function<Launch()>& bind_again) const {
    for (bool done = !launch.enqueue; !done;) {
        explain_failure(task.step, [&] {
            try {
                launch.enqueue();
                done = true;
            } catch (const Declined& refusal) {
                if (!bind_again)
                    throw;
                log->info(text("The step for ", layer_of(task.step),
                               " takes its next candidate, because ", refusal.what(), "."));
                refusal.rule_out();
            }
        });
        if (!done)
            launch = bind_again();
    }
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
