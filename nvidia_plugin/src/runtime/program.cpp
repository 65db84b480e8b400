#include "runtime/program.hpp"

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

Program::Program(std::unique_ptr<Graph> graph, const Precision& precision, cuda::Includes includes,
                 int architecture)
    : graph(std::move(graph)), storage(precision), kernels(std::move(includes), architecture) {}

void Program::load(std::vector<Task> tasks) {
    ValueSet results, needed;
    for (Value v : graph->inputs)
        inputs.push_back(allocation(v));
    for (Value v : graph->outputs) {
        outputs.push_back(allocation(v));
        results.insert(base_of(v));
    }
    std::vector<Task> constant, varying;
    for (Task& task : tasks) {
        if (!task.step.root->constant)
            needed.insert(task.step.inputs.begin(), task.step.inputs.end());
        (task.step.root->constant ? constant : varying).push_back(std::move(task));
    }
    needed.insert(results.begin(), results.end());

    Evaluator evaluate;
    std::vector<Allocation> lasting;
    for (Value v : needed)
        if (v->constant)
            lasting.push_back(allocation(v));
    const Placement weight_places = place_in_sequence(byte_sizes(lasting, evaluate));
    weight_memory_.reserve(weight_places.bytes);
    for (size_t k = 0; k < lasting.size(); ++k)
        weights[lasting[k].value] = weight_memory_.address() + weight_places.offsets[k];

    kernels.build();
    inference = sequence(std::move(varying), results);
    const Sequence loading = sequence(std::move(constant), {});
    const Placement places = loading.planner.place(byte_sizes(loading.tensors, evaluate));
    cuda::Buffer scratch;
    scratch.reserve(places.bytes);
    ValueMap<CUdeviceptr> addresses = weights;
    for (size_t k = 0; k < loading.tensors.size(); ++k)
        addresses[loading.tensors[k].value] = scratch.address() + places.offsets[k];

    Stream stream;
    Binder binder{evaluate, [&](Value v) { return addresses.at(v); }, stream};
    for (const Task& task : loading.tasks)
        explain_failure(task.step, [&] {
            task.operation->prepare(stream);
            if (count(task.step.root.dims()) != 0)
                task.operation->bind(binder)();
        });
    stream.wait();
    for (const Task& task : inference.tasks)
        task.operation->prepare(stream);
    graph->host_data.clear();
}

Sequence Program::sequence(std::vector<Task> tasks, const ValueSet& kept) {
    Sequence result;
    std::vector<Lifetime> lifetimes;
    ValueMap<size_t> position;
    for (size_t k = 0; k < tasks.size(); ++k) {
        for (Value v : tasks[k].step.inputs)
            if (const auto known = position.find(v); known != position.end())
                lifetimes[known->second].last = std::max(lifetimes[known->second].last, k);
        for (Value v : tasks[k].step.outputs())
            if (!weights.count(v)) {
                position[v] = lifetimes.size();
                lifetimes.push_back({k, kept.count(v) ? tasks.size() : k});
                result.tensors.push_back(allocation(v));
            }
    }
    result.tasks = std::move(tasks);
    result.planner = MemoryPlanner(lifetimes);
    return result;
}

void Program::explain_failure(const Step& step, const std::function<void()>& action) const {
    try {
        action();
    } catch (const std::exception& error) {
        const Origins layers = origins(step);
        if (layers.empty())
            throw;
        const Layer& layer = graph->layers[*layers.begin()];
        OPENVINO_THROW("In the step for ", layer.type, " '", layer.name, "': ", error.what());
    }
}

Origins Program::origins(const Step& step) const {
    Origins all;
    for (Value member : step.members)
        all.insert(member->origins.begin(), member->origins.end());
    return all;
}

} // namespace ov::nvidia_gpu
