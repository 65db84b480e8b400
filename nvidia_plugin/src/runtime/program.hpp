// A compiled graph: its steps, kernels and weights, which all streams share.
#pragma once

#include <atomic>

#include "ir/storage.hpp"
#include "runtime/candidate.hpp"
#include "runtime/choices.hpp"
#include "runtime/jit/kernel_set.hpp"
#include "runtime/weights.hpp"
#include "schedule/device_scalars.hpp"
#include "schedule/fusion.hpp"
#include "schedule/memory_plan.hpp"

namespace ov::nvidia_gpu {

struct Task {
    Step step;
    /// None for the `HostSync` that ends a segment.
    Candidates candidates;
    /// If one of them binds, so many tasks before this one stand aside. Otherwise it does.
    size_t replaces = 0;

    /// As any stream has bound it last.
    struct Latest {
        std::atomic<const Candidate*> candidate = nullptr;
        std::atomic<bool> stands_aside = false;
    };
    std::unique_ptr<Latest> latest = std::make_unique<Latest>();

    bool stands_aside() const { return latest->stands_aside; }
    /// What does its work: `taken`, or without one, what is planned to.
    std::string implementation(const Candidate* taken) const {
        return taken ? taken->name : candidates.empty() ? "host" : candidates[0]->name;
    }
};

/// A tensor in device memory.
struct Allocation {
    Value value;
    Type type;
};

size_t byte_size(const Dims& dims, Type type, Evaluator& evaluate);
std::vector<size_t> byte_sizes(const std::vector<Allocation>& tensors, Evaluator& evaluate);

/// Tasks that run in order, and the tensors that they make in one arena.
struct SegmentPlan {
    std::vector<Task> tasks;
    std::vector<Allocation> inputs;
    std::vector<Allocation> tensors;
    /// Those of them that outlive it.
    std::vector<Allocation> kept;
    MemoryPlanner planner;
    /// The operands of the segment's `HostSync`, or the graph's outputs.
    std::vector<Allocation> results;
    /// The bodies of the control flow at its end.
    std::vector<std::unique_ptr<class Program>> bodies;
    /// Null unless conditional nodes may run them.
    const Kernel* decider = nullptr;

    /// Until shapes are bound, a task with candidates counts as replacing others.
    void list_as_planned();
};

/// A segment's tasks for one shape.
struct BoundTasks {
    std::vector<Work> work;
    /// Of the segment's tensors, and of each task's workspace among them.
    Placement tensors;
    std::vector<size_t> workspaces;

    /// `arena` is where that placement starts.
    void resolve(const std::function<CUdeviceptr(Value)>& address, CUdeviceptr arena,
                 CUdeviceptr scalars);
};

/// What a program shares with the bodies of its control flow.
struct ProgramContext {
    Gpu gpu;
    std::shared_ptr<KernelSet> kernels;
    std::shared_ptr<Log> log;
    std::shared_ptr<Choices> choices;
    /// Whether anything is chosen by timing.
    bool times;
    /// Whether our own kernels stay wherever they are right.
    bool forces_own;
};

class Program : public ProgramContext {
public:
    Program(std::shared_ptr<Graph> graph, const Precision& precision,
            const ProgramContext& context);

    /// Divides the tasks into segments and plans their memory. This needs no device.
    void arrange(std::vector<Task> tasks);
    /// Builds the kernels, and runs the constant tasks to put those weights on the device which the
    /// index lacks.
    void load(WeightIndex& index);

    /// The value whose allocation holds `v`: itself, unless it is or lies in a `ConcatBuffer`.
    Value memory_of(Value v) const;

    /// Whole groups of tasks: those that replace others, with them.
    std::vector<Work> bind_all(const Task* tasks, size_t count, Binder& binder) const;
    /// The tensors that lie `outside` get no room.
    BoundTasks bind(const SegmentPlan& plan, Binder binder,
                    const ValueMap<CUdeviceptr>& outside = {}) const;
    /// Gives false if a library declined. The tasks must then be bound and enqueued again. A
    /// refusal in a capture may be of the capture, so there it is thrown, and rules nothing out.
    bool enqueue(const Task& task, Work& work, LaunchChain& chain, bool capturing = false) const;
    void warn_of_slow(const Step& step, const std::string& reason) const;
    /// Runs `action`, naming the step's layer in any error.
    void explain_failure(const Step& step, const std::function<void()>& action) const;
    /// Its first layer, for messages.
    std::string layer_of(const Step& step) const;
    /// The layers of the user's model that a step computes, in order.
    Origins origins(const Step& step) const;

    const std::shared_ptr<Graph> graph;
    const Storage storage;
    bool launches_ahead = false;
    DeviceScalars scalars{*graph};
    /// Null for a program without caches.
    const Kernel* cache_mover = nullptr;

    std::vector<SegmentPlan> segments;
    /// The constants that inferences read, and after loading, their addresses.
    std::vector<Allocation> weights;
    ValueMap<CUdeviceptr> weight_addresses;
    mutable std::atomic<uint64_t> inferences = 0;

private:
    Work bind(const Task& task, Binder& binder) const;
    void compute_weights(const Values& wanted, const ValueSet& present, Stream& stream);
    void prepare(SegmentPlan& plan, Stream& stream) const;

    Allocation allocation(Value v) const { return {v, storage.of(v)}; }
    /// Plans the tasks' results, except the weights. Those that are `kept` live to the end.
    SegmentPlan sequence(std::vector<Task> tasks, const ValueSet& kept) const;

    /// For each slot, the `ConcatBuffer` node that stands for its whole block.
    std::map<size_t, Value> concat_buffers_;
    /// Until the model is loaded.
    std::vector<Task> constant_tasks_;
    std::set<std::shared_ptr<const WeightBlock>> weight_blocks_;
};

} // namespace ov::nvidia_gpu
