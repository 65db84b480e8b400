// The programs of a compiled model. Most models have one. Where an input decides the structure of
// the computation, there is one for each recent value of it, compiled when it first comes.
#pragma once

#include "lowering/lower.hpp"
#include "plugin/compile.hpp"
#include "plugin/export/saved_model.hpp"
#include "runtime/stream_context.hpp"

namespace ov::nvidia_gpu {

struct Executable {
    Executable(const std::shared_ptr<Graph>& graph, const SavedModel& source, const Config& config,
               const std::shared_ptr<const cuda::Device>& device,
               const std::shared_ptr<Choices>& choices, HostPool& pool, WeightIndex& weights);

    const std::shared_ptr<const Program> program;
    StreamPool streams;
};

class Specializations {
public:
    Specializations(SavedModel source, std::shared_ptr<const cuda::Device> device);

    /// Gives the one that ran. If f16 overflows, that is one in f32, which the model then keeps.
    std::shared_ptr<Executable> infer(Call& call);
    /// The most recently used, or null if none is compiled yet.
    std::shared_ptr<Executable> latest() const;
    size_t graph_count() const;
    /// Frees the streams that are not running, and all programs but the latest.
    void release_memory();
    /// The model, with the machine code that there is for it so far.
    SavedModel snapshot() const;
    ov::Allocator allocator() const { return pool_.allocator(); }
    const cuda::MemoryAccount& account() const { return account_; }

private:
    std::shared_ptr<Executable> for_inputs(const std::vector<Argument>& inputs, bool wide);
    std::shared_ptr<Executable> compile(const Lowered& lowered,
                                        const std::map<size_t, FixedInput>& fixed,
                                        const Answers& answers, bool wide);
    /// Notes what a graph that could not be finished needs to know.
    void learn(const Lowered& lowered);
    /// Drops the programs in f16, whose memory the one in f32 may need.
    void widen();

    /// Its binaries are kept only while there may be more to compile.
    SavedModel source_;
    const std::shared_ptr<const cuda::Device> device_;
    const std::shared_ptr<Choices> choices_;
    HostPool pool_{device_};

    /// Recursive, since compiling may run short of memory and release some.
    mutable std::recursive_mutex mutex_;
    bool is_wide_ = false;
    std::map<size_t, Fixed> needs_;
    /// The conditions that decide the structure, over the extents of this unfinished graph's
    /// inputs.
    std::vector<Expr> questions_;
    std::shared_ptr<const Graph> asking_;
    WeightIndex weights_;
    LruCache<std::string, std::shared_ptr<Executable>> variants_{8};
    std::shared_ptr<Executable> latest_;
    /// Last, since other threads reach the members above through it.
    cuda::MemoryAccount account_;
};

} // namespace ov::nvidia_gpu
