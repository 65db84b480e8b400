#include "backends/library.hpp"

#include "passes/passes.hpp"
#include "support/lru_cache.hpp"

namespace ov::nvidia_gpu {
namespace {

constexpr size_t most_plans = 8, most_timed = 4;

struct Choice {
    /// Null if the library has none left.
    std::shared_ptr<LibraryPlan> plan;
    /// How many plans it has declined, and why it has no better one.
    size_t refusals;
    std::string obstacle;
};

/// Layers with equal problems share a plan.
struct PlanCache : LruCache<ProblemKey, Choice> {
    explicit PlanCache(Stream&) : LruCache(1024) {}
};

} // namespace

LibraryCandidate::LibraryCandidate(const char* library, Program& program, const Step& step)
    : Candidate(library), library_(library), program_(program), anchor_(step.anchor),
      type_(program.storage.of(anchor_)),
      tf32_(program.storage.precision().tf32 && type_ == element::f32 ? suits_tf32(anchor_) : 0),
      part_(anchor_, step.epilogue, program.storage), result_(step.root) {
    OPENVINO_ASSERT(part_.length == step.epilogue.size());
    OPENVINO_ASSERT(!part_.bias ||
                    (is_dense(part_.bias) && program.storage.of(part_.bias) == type_));
    if (!step.prologue.empty()) {
        unpack_ = std::move(
            generated(program, {step.prologue.back(), step.inputs, {}, step.prologue})[0]);
        name = "unpack+" + name;
    }
}

std::shared_ptr<LibraryPlan> LibraryCandidate::plan_for(const Call& call,
                                                        const std::vector<Operand>& operands,
                                                        Binder& binder) const {
    PlanCache& cache = binder.stream.local<PlanCache>();
    const Choice* known = cache.find(call.key);
    if (!known || (known->plan && !known->plan->refusal.empty())) {
        Choice choice{nullptr, known ? known->refusals + 1 : 0,
                      known ? known->plan->refusal : text(library_, " has no algorithm for it")};
        std::string problem = library_;
        for (int64_t number : call.key)
            problem += text(' ', number);
        std::vector<LibraryPlan> plans;
        const auto time_plans = [&] {
            return fastest(plans = call.plans(most_timed), operands, type_, binder);
        };
        // All streams take the winner, so that they give the same bits.
        const auto winner = known || !program_.times ? std::nullopt
                            : binder.times_plans     ? program_.choices->decide(problem, time_plans)
                                                     : program_.choices->find(problem);
        size_t chosen = winner.value_or(choice.refusals);
        if (plans.empty())
            plans = call.plans(std::min(chosen + 1, most_plans));
        // Another release of the library may offer fewer.
        if (winner && chosen >= plans.size())
            chosen = 0;
        if (chosen < plans.size())
            choice.plan = std::make_shared<LibraryPlan>(plans[chosen]);
        known = &cache.insert(call.key, choice);
    }
    if (!known->plan)
        binder.obstacle = known->obstacle;
    return known->plan;
}

std::optional<Work> LibraryCandidate::bind(Binder& binder) const {
    const Value weights = anchor_.input(1);
    const size_t unpacked =
        unpack_ ? aligned(byte_size(weights.dims(), type_, binder.evaluate)) : 0;
    Work work;
    for (Call& call : calls(binder)) {
        call.key.push_back(binder.evaluate(tf32_));
        std::vector<Operand> operands;
        for (Value v : {anchor_.input(0), anchor_.input(1), part_.bias, part_.residual, result_}) {
            const int64_t offset = call.offsets[operands.size()] * type_.size();
            operands.push_back(!v             ? number(0)
                               : v == result_ ? writes(v, offset)
                                              : reads(v, offset));
        }
        operands.push_back({Operand::Workspace, int64_t(unpacked)});
        const auto plan = plan_for(call, operands, binder);
        if (!plan)
            return std::nullopt;
        work.launches.push_back({plan, operands});
        work.workspace_bytes = std::max(work.workspace_bytes, unpacked + plan->workspace_bytes);
    }
    if (work.launches.empty())
        return std::nullopt;
    if (!unpack_)
        return work;
    work.launches.insert(work.launches.begin(), unpack_->bind(binder)->launches[0]);
    for (Launch& launch : work.launches)
        for (Operand& operand : launch.operands)
            if (operand.tensor == weights)
                operand = {Operand::Workspace, operand.value};
    return work;
}

} // namespace ov::nvidia_gpu
