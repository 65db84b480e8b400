// The candidates for each kind of step.
#pragma once

#include "runtime/program.hpp"
#include "support/lru_cache.hpp"

namespace ov::nvidia_gpu {

/// Every number that a library's plan depends on.
using ProblemKey = std::vector<int64_t>;

/// What the candidates of one model share.
struct Backends {
    Backends(const Precision& precision, bool times_plans)
        : precision(precision), times_plans(times_plans) {}

    const Precision precision;
    const bool times_plans;
    /// By configuration, whether attention on tensor cores has agreed with the plain kernel.
    std::map<std::string, bool> attention_agrees;
    /// The plans that won by timing, so that all streams give the same bits.
    LruCache<ProblemKey, size_t> winners{4096};
    std::mutex winners_mutex;
};

/// The graph's steps, each with its candidates, best first.
std::vector<Task> tasks_for(Program& program, const std::shared_ptr<Backends>& backends);

/// The results that may overflow f16, and that a library call with an activation reads.
ValueSet read_by_activating_calls(const Graph& graph, const Storage& storage);
/// The candidate, and then a launch that looks at its result.
std::unique_ptr<Candidate> searched_for_overflow(Program& program, Value result,
                                                 std::unique_ptr<Candidate> candidate);

Candidates attention(Program& program, Value node, const std::shared_ptr<Backends>& backends);
std::unique_ptr<Candidate> custom_call(Program& program, Value node);
/// A matmul, a convolution and a contraction.
std::unique_ptr<Candidate> cublaslt(Program&, const Step&, std::shared_ptr<Backends>);
std::unique_ptr<Candidate> cudnn_convolution(Program&, const Step&, std::shared_ptr<Backends>);
std::unique_ptr<Candidate> cutensor(Program&, const Step&, std::shared_ptr<Backends>);

} // namespace ov::nvidia_gpu
