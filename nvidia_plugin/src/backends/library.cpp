#include "backends/library.hpp"

#include "passes/passes.hpp"

namespace ov::nvidia_gpu {
namespace {

constexpr size_t most_plans = 8;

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

Expr suits_tf32(Value product) {
    constexpr int64_t longest_strict_sum = 16;
    return is_lookup(product) || is_marked_by_model(product)
               ? 0
               : less(longest_strict_sum, terms_of_each_sum(product));
}

} // namespace

LibraryCandidate::LibraryCandidate(const char* library, Program& program, const Step& step,
                                   std::shared_ptr<Backends> backends)
    : Candidate(library), library_(library), backends_(std::move(backends)), anchor_(step.anchor),
      type_(program.storage.of(anchor_)),
      tf32_(backends_->precision.tf32 && type_ == element::f32 ? suits_tf32(anchor_) : 0),
      part_(anchor_, step.epilogue, program.storage),
      result_(part_.length == step.epilogue.size() ? step.root : part_.result) {
    OPENVINO_ASSERT(!part_.bias ||
                    (is_dense(part_.bias) && program.storage.of(part_.bias) == type_));
    if (!step.prologue.empty()) {
        before_ = generic_kernel(program, {step.prologue.back(), step.inputs, {}, step.prologue});
        temporaries_.push_back({step.prologue.back(), type_});
        name = "unpack+" + name;
    }
    if (result_ != step.root) {
        Step rest = step;
        rest.inputs.insert(result_);
        after_ = generic_kernel(program, rest);
        temporaries_.push_back({result_, type_});
        name += "+generated";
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
        const bool times = backends_->times_plans && !known;
        const auto plans =
            call.plans(times ? most_plans : std::min(choice.refusals + 1, most_plans));
        size_t chosen = choice.refusals;
        if (times && plans.size() > 1) {
            const std::lock_guard lock(backends_->winners_mutex);
            const size_t* winner = backends_->winners.find(call.key);
            chosen = winner ? *winner
                            : backends_->winners.insert(call.key,
                                                        fastest(plans, operands, type_, binder));
        }
        if (chosen < plans.size())
            choice.plan = std::make_shared<LibraryPlan>(plans[chosen]);
        known = &cache.insert(call.key, choice);
    }
    if (!known->plan)
        binder.obstacle = known->obstacle;
    return known->plan;
}

std::optional<Work> LibraryCandidate::bind(Binder& binder) const {
    const Placement temporaries = place_in_sequence(byte_sizes(temporaries_, binder.evaluate));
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
        operands.push_back({Operand::Workspace, int64_t(temporaries.bytes)});
        const auto plan = plan_for(call, operands, binder);
        if (!plan)
            return std::nullopt;
        work.launches.push_back({plan, operands});
        work.workspace_bytes =
            std::max(work.workspace_bytes, temporaries.bytes + plan->workspace_bytes);
    }
    if (work.launches.empty())
        return std::nullopt;
    if (before_)
        work.launches.insert(work.launches.begin(), before_->launch(binder));
    if (after_)
        work.launches.push_back(after_->launch(binder));
    for (size_t k = 0; k < temporaries_.size(); ++k)
        for (Launch& launch : work.launches)
            for (Operand& operand : launch.operands)
                if (operand.tensor == temporaries_[k].value)
                    operand = {Operand::Workspace, operand.value + int64_t(temporaries.offsets[k])};
    return work;
}

} // namespace ov::nvidia_gpu
