// Runs a program on one stream, with its memory and the shapes recently bound in each segment.
#pragma once

#include "runtime/host_pool.hpp"
#include "runtime/program.hpp"
#include "runtime/transfers.hpp"
#include "support/lru_cache.hpp"

namespace ov::nvidia_gpu {

struct RunOptions {
    bool use_graphs;
    bool profile;
    /// Null for the bodies of control flow.
    HostPool* pool = nullptr;
};

/// A request's caches, for one inference.
struct CacheView {
    int64_t past = 0;
    int64_t capacity = 0;
    /// How many more entries fit after this inference's.
    int64_t headroom = 0;
    std::vector<CUdeviceptr> addresses;
};

struct Outcome : DeviceTensor {
    /// Room in pinned memory, if it was asked for. A small result is copied there.
    char* staged = nullptr;

    bool is_large() const { return bytes >= large_tensor_bytes; }
};

/// What became of a task in a profiled inference.
struct Timing {
    float milliseconds;
    /// False where its results were empty.
    bool ran;
    bool stood_aside;
    std::string implementation;
};

/// Where an input comes from. The graph copies the small tensors of the host.
enum class Source { SmallOnHost, LargeOnHost, Device, InPlace };

/// Where a result is wanted.
struct Target {
    /// It then has staging memory.
    bool is_on_host = false;
    /// Kernels write it there, if it has that shape and a tensor of its own.
    std::optional<DeviceTensor> place = {};
};
using Targets = std::vector<Target>;

class ControlRunner;

class Execution {
public:
    Execution(const Program& program, Stream& stream, const RunOptions& options);
    ~Execution();

    /// Enqueues one inference, whose results last until the next. The caller waits for the stream
    /// before it passes host tensors again.
    const std::vector<Outcome>& run(std::vector<Argument> arguments, Targets targets = {},
                                    const CacheView& caches = {});
    /// For a program of one segment without symbols: does now what first inferences would have to.
    void warm_up();

    /// When profiling, and once the stream is idle: each task of the last run.
    std::vector<Timing> profile() const;
    size_t graph_count() const;

private:
    using Addresses = ValueMap<CUdeviceptr>;

    struct Replay {
        cuda::Owned<CUgraphExec> graph;
        /// After so many runs. Libraries load kernels in their first, so that is never captured.
        size_t capture_at = 1;
    };

    /// A segment for one value of each symbol, with addresses in this execution's memory.
    struct Binding {
        /// In the arena, and alike in the staging memory for those that come from the host.
        std::vector<size_t> input_offsets;
        size_t staged_input_bytes;
        /// Of this segment's tensors, and those of the segments before it.
        Addresses addresses;
        /// One for each task, and empty where there is nothing to do.
        std::vector<Work> work;
        std::vector<Outcome> results;

        /// The room that it has for each of `DeviceScalars::extents`.
        std::vector<int64_t> room;

        Replay own;
        /// In the first of several segments: all of them, with their control flow.
        Replay whole;
        std::vector<Outcome> results_of_whole;
        size_t drops_before_whole = 0;
        /// How often the stream's scratch had moved, if it uses that.
        std::optional<size_t> scratch_moves;
        /// A library has declined one of its launches.
        bool is_stale = false;
        size_t runs = 0;
    };

    struct SegmentState {
        explicit SegmentState(const SegmentPlan& plan);

        cuda::Buffer arena;
        cuda::Buffer staging{cuda::Buffer::Pinned};
        LruCache<std::vector<int64_t>, Binding> bindings;
        /// When profiling, one before each task and one after the last.
        std::vector<cuda::Owned<CUevent>> events;
        std::unique_ptr<ControlRunner> control;
        const Binding* latest = nullptr;
    };

    /// Where a segment's tensors come from and go to.
    struct Sides {
        std::vector<Source> sources;
        /// Of the inputs that are used in place.
        std::vector<CUdeviceptr> addresses;
        Targets targets;
    };

    const std::vector<Outcome>& run_segments(std::vector<Argument> arguments,
                                             const Targets& targets);
    void set_symbol(const Expr& symbol, int64_t value);
    void read_symbols(size_t segment, const std::vector<Argument>& arguments);
    Binding& binding_for(size_t segment, const Sides& sides, const Addresses& earlier);
    Binding bind(size_t segment, const Sides& sides, const Addresses& earlier);
    /// The tensors of the segment that lie in the caller's memory.
    Addresses placed_by_caller(size_t segment, const Sides& sides, Evaluator& evaluate) const;
    /// Tells the runtime model what does each task now.
    void publish(size_t segment, const Binding& binding);
    std::vector<int64_t> planned_symbols() const;
    bool has_room(const std::vector<int64_t>& room) const;
    void pass_in(size_t segment, const Binding& binding, const std::vector<Argument>& arguments);
    void send(const ov::Tensor& tensor, char* staging, CUdeviceptr to);
    void add_to_key(const Sides& sides);
    void capture_if_due(Replay& replay, size_t runs, const std::function<void()>& enqueue);
    void capture_if_due(size_t segment, Binding& binding);
    void count_graphs();
    /// These give false if the binding has turned out stale.
    bool launch(size_t segment, Binding& binding);
    bool enqueue(size_t segment, Binding& binding, bool capturing);

    const Program& program_;
    Stream& stream_;
    const RunOptions options_;
    std::vector<SegmentState> states_;
    std::vector<int64_t> symbols_;
    CacheView caches_;
    bool is_warming_up_ = false;
    /// What the segments so far were bound for.
    std::vector<int64_t> key_;
    /// That of the first segment, in the latest run.
    Binding* first_ = nullptr;
    size_t graph_count_ = 0;
};

} // namespace ov::nvidia_gpu
