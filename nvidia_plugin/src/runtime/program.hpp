// A compiled graph: its steps, kernels and weights, which all streams share.
#pragma once

#include <atomic>

#include "ir/storage.hpp"
#include "runtime/jit/kernel_set.hpp"
#include "runtime/operation.hpp"
#include "schedule/device_scalars.hpp"
#include "schedule/fusion.hpp"
#include "schedule/memory_plan.hpp"

namespace ov::nvidia_gpu {

struct Task {
    Step step;
    /// Null for the `Break` that ends a segment.
    std::unique_ptr<Operation> operation;
    /// The `implementation` of its latest launch on any stream.
    std::unique_ptr<std::atomic<const char*>> latest =
        std::make_unique<std::atomic<const char*>>(nullptr);

    /// What does its work, as far as that is known. `launched` is a launch's `implementation`.
    std::string implementation(const char* launched) const {
        return launched ? launched : operation ? operation->implementation() : "host";
    }
};

/// A tensor in device memory.
struct Allocation {
    Value value;
    Type type;
};

std::vector<size_t> byte_sizes(const std::vector<Allocation>& tensors, Evaluator& evaluate);

/// Tasks that run in order, and the tensors that they make in one arena.
struct Sequence {
    std::vector<Task> tasks;
    std::vector<Allocation> inputs;
    std::vector<Allocation> tensors;
    MemoryPlanner planner;
    /// The operands of the segment's `Break`, or the graph's outputs.
    std::vector<Allocation> results;
    /// The bodies of the control flow at its end.
    std::vector<std::unique_ptr<class Program>> bodies;
};

class Program {
public:
    /// A body shares the kernels and the log of the program that holds it.
    Program(std::shared_ptr<Graph> graph, const Precision& precision,
            std::shared_ptr<KernelSet> kernels, std::shared_ptr<Log> log);

    /// Divides the tasks into segments and plans their memory. This needs no device.
    void arrange(std::vector<Task> tasks);
    /// Builds the kernels, and runs the constant tasks to put the weights on the device.
    void load();

    /// The value whose allocation holds `v`: itself, unless it is or lies in a `Shared` block.
    Value memory_of(Value v) const;

    /// Gives a launch that does nothing where the task has no results.
    Launch bind(const Task& task, Binder& binder) const;
    /// Enqueues the launch. While a library declines, `bind_again`, if given, gives the next to
    /// try.
    void enqueue(const Task& task, Launch& launch, const std::function<Launch()>& bind_again) const;
    void warn_of_slow(const Step& step, const std::string& reason) const;
    /// Runs `action`, naming the step's layer in any error.
    void explain_failure(const Step& step, const std::function<void()>& action) const;
    /// The layers of the user's model that a step computes, in order.
    Origins origins(const Step& step) const;

    const std::shared_ptr<Graph> graph;
    const Storage storage;
    const std::shared_ptr<KernelSet> kernel_set;
    KernelSet& kernels = *kernel_set;
    const std::shared_ptr<Log> log;
    LiveNumbers live{*graph};
    /// Null for a program without caches.
    const Kernel* cache_mover = nullptr;

    std::vector<Sequence> segments;
    /// The constants that inferences read, and after loading, their addresses.
    std::vector<Allocation> weights;
    ValueMap<CUdeviceptr> weight_addresses;
    mutable std::atomic<uint64_t> inferences = 0;

private:
    /// Its first layer, for messages.
    std::string layer_of(const Step& step) const;
    Allocation allocation(Value v) const { return {v, storage.of(v)}; }
    /// Plans the tasks' results, except the weights. Those that are `kept` live to the end.
    Sequence sequence(std::vector<Task> tasks, const ValueSet& kept) const;

    /// For each slot, the `Shared` node that stands for its whole block.
    std::map<size_t, Value> shared_;
    Sequence loading_;
    cuda::Buffer weight_memory_;
};

} // namespace ov::nvidia_gpu
