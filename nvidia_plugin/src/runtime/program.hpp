// A compiled model: its steps, kernels and weights, which all of its streams share.
#pragma once

#include "graph/schedule.hpp"
#include "graph/storage.hpp"
#include "runtime/kernel_set.hpp"
#include "runtime/memory_plan.hpp"
#include "runtime/operation.hpp"

namespace ov::nvidia_gpu {

struct Task {
    Step step;
    std::unique_ptr<Operation> operation;
};

/// A tensor in device memory.
struct Allocation {
    Value value;
    Type type;
};

std::vector<size_t> byte_sizes(const std::vector<Allocation>& tensors, Evaluator& evaluate);

/// Tasks that run in order, and the tensors that they make in an arena.
struct Sequence {
    std::vector<Task> tasks;
    std::vector<Allocation> tensors;
    MemoryPlanner planner;
};

class Program {
public:
    Program(std::unique_ptr<Graph> graph, const Precision& precision, cuda::Includes includes,
            int architecture);

    /// Builds the kernels, and runs the constant tasks to put the weights on the device.
    void load(std::vector<Task> tasks);

    /// Runs `action`, naming the step's layer in any error.
    void explain_failure(const Step& step, const std::function<void()>& action) const;
    /// The layers of the user's model that a step computes, in order.
    Origins origins(const Step& step) const;

    const std::unique_ptr<Graph> graph;
    const Storage storage;
    KernelSet kernels;

    Sequence inference;
    std::vector<Allocation> inputs;
    std::vector<Allocation> outputs;
    ValueMap<CUdeviceptr> weights;

private:
    Allocation allocation(Value v) { return {v, storage.of(v)}; }
    /// Plans the tasks' results, except the weights. Those that are `kept` live to the end.
    Sequence sequence(std::vector<Task> tasks, const ValueSet& kept);

    cuda::Buffer weight_memory_;
};

} // namespace ov::nvidia_gpu
