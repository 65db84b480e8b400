#include "runtime/program.hpp"

#include "runtime/cache_memory.hpp"
#include "runtime/reason.hpp"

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
                 std::shared_ptr<KernelSet> kernels)
    : graph(std::move(graph)), storage(precision), kernel_set(std::move(kernels)) {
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
        for (const Task& task : loading_.tasks)
            explain_failure(task.step, [&] {
                task.operation->prepare(stream);
                if (count(task.step.root.dims()) != 0)
                    task.operation->bind(binder)();
            });
    });
    for (Sequence& segment : segments) {
        for (const Task& task : segment.tasks)
            if (task.operation)
                explain_failure(task.step, [&] { task.operation->prepare(stream); });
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

void Program::explain_failure(const Step& step, const std::function<void()>& action) const {
    try {
        action();
    } catch (const std::exception& error) {
        const Origins layers = origins(step);
        if (layers.empty())
            throw;
        const Layer& layer = graph->layers[*layers.begin()];
        OPENVINO_THROW("In the step for ", layer.type, " '", layer.name, "': ", reason_of(error));
    }
}

Origins Program::origins(const Step& step) const {
    Origins all;
    for (Value member : step.all_members())
        all.insert(member->origins.begin(), member->origins.end());
    return all;
}

} // namespace ov::nvidia_gpu
