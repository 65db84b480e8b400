// The candidates for each kind of step.
#pragma once

#include "runtime/program.hpp"

namespace ov::nvidia_gpu {

/// The graph's steps, each with its candidates, best first.
std::vector<Task> tasks_for(Program& program);

/// A launch that reports what is not finite in a tensor of f16.
class OverflowSearch {
public:
    OverflowSearch(Program& program, Value tensor);
    Launch launch(Binder& binder) const;

private:
    const Value tensor_;
    int width_ = 8;
    const Kernel* kernel_;
};

/// The results that may overflow f16, each with the library calls that read it and have an
/// activation.
ValueMap<Values> read_by_activating_calls(const Graph& graph, const Storage& storage);
/// The candidate, and then a launch that looks at its result, unless all those readers stand aside.
std::unique_ptr<Candidate> searched_for_overflow(Program& program, Value result,
                                                 const Values& readers,
                                                 std::unique_ptr<Candidate> candidate);

Candidates attention(Program& program, Value node);
/// These two give `Contender`s. The first is null where it does not apply.
std::unique_ptr<Candidate> cudnn_attention(Program& program, Value node);
Candidates own_products(Program& program, const Step& step);

Candidates custom_calls(Program& program, Value node);
/// A matmul, a convolution and a contraction.
std::unique_ptr<Candidate> cublaslt(Program& program, const Step& step);
std::unique_ptr<Candidate> cudnn_convolution(Program& program, const Step& step);
std::unique_ptr<Candidate> cutensor(Program& program, const Step& step);

} // namespace ov::nvidia_gpu
