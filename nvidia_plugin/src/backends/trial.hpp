// Runs tasks on seeded data, in memory of their own, to compare and to time them.
#pragma once

#include "runtime/program.hpp"
#include "runtime/transfers.hpp"
#include "schedule/samples.hpp"

namespace ov::nvidia_gpu {

/// Reals between -1 and 1, or small whole numbers. They depend only on the arguments.
std::vector<char> seeded_elements(Type type, size_t count, size_t seed = 0);

/// Whether the distance between two tensors is within this share of the reference's length.
bool agree(const std::vector<char>& reference, const std::vector<char>& found, Type type,
           double tolerance);

/// The least of a few times in microseconds, or of one if it is long. `prepare` is enqueued before
/// each, and not timed. A graph hides the launches, which take longer than small kernels do.
float time_on(Stream& stream, bool in_graph, const std::function<void()>& enqueue,
              const std::function<void()>& prepare = {});

class Trial {
public:
    using Bound = std::vector<std::pair<const Task*, Work>>;

    /// Static tasks need no sample.
    Trial(const Program& program, Stream& stream, const Sample& sample)
        : program_(program), stream_(stream),
          evaluate_(sample.empty() ? Sample(program.graph->symbol_count) : sample) {}

    /// Binds the tasks and runs them once. Gives false if that would need too much memory.
    bool start(const std::function<Bound(Binder&)>& bind, const Values& results);
    /// Enqueues them again. Gives how many kernels could start before the one ahead had ended.
    size_t enqueue(bool dependent_launch, size_t turns = 1);
    /// The whole memory that holds a result.
    std::vector<char> bytes_of(Value result);
    /// So that the next run must write them anew.
    void spoil(const Values& results);

private:
    bool place(const Values& results);
    Value memory_of(Value v) const;

    const Program& program_;
    Stream& stream_;
    Evaluator evaluate_;
    Bound bound_;
    cuda::Buffer memory_;
    ValueMap<DeviceTensor> tensors_;
    ValueSet seeded_;
};

} // namespace ov::nvidia_gpu
