#include "backends/library.hpp"

#include <cmath>

namespace ov::nvidia_gpu {
namespace {

constexpr size_t most_candidates = 8;

struct Choice {
    /// Empty if the library has none left.
    std::optional<Plan> plan;
    /// How many plans it refused to run, and why it refused the last.
    size_t refusals = 0;
    std::string reason = {};
    bool is_ruled_out = false;
};

/// Layers with equal problems share a plan.
struct PlanCache : Recent<ProblemKey, std::shared_ptr<Choice>> {
    explicit PlanCache(Stream&) : Recent(1024) {}
};

/// Under a graph where possible, since at small sizes launching takes longer than the kernels.
float time_plan(const Plan& plan, const Addresses& addresses, Stream& stream) {
    constexpr int repeats = 4;
    const auto enqueue = [&] {
        for (int k = 0; k < repeats; ++k)
            plan.run(addresses);
    };
    stream.reserve_workspace(plan.workspace_bytes);
    plan.run(addresses);
    const auto graph = cuda::capture(stream.get(), enqueue).graph;
    const auto start = cuda::make_event(), end = cuda::make_event();
    float best = INFINITY;
    for (int round = 0; round < 2; ++round) {
        CUDA_CALL(cuEventRecord, start.get(), stream.get());
        if (graph)
            CUDA_CALL(cuGraphLaunch, graph.get(), stream.get());
        else
            enqueue();
        CUDA_CALL(cuEventRecord, end.get(), stream.get());
        stream.wait();
        best = std::min(best, cuda::milliseconds_between(start.get(), end.get()));
    }
    return best;
}

size_t fastest(const std::vector<Plan>& plans, const Addresses& addresses, Stream& stream) {
    std::vector<float> times;
    for (const Plan& plan : plans)
        try {
            times.push_back(time_plan(plan, addresses, stream));
        } catch (const Declined&) {
            times.push_back(INFINITY);
        }
    return std::min_element(times.begin(), times.end()) - times.begin();
}

} // namespace

size_t LibraryOptions::agreed_choice(const ProblemKey& key, const std::function<size_t()>& choose) {
    const std::lock_guard lock(mutex_);
    const size_t* known = choices_.find(key);
    return known ? *known : choices_.insert(key, choose());
}

LibraryOperation::LibraryOperation(Value node, Type type, std::shared_ptr<LibraryOptions> options,
                                   Fallback fallback)
    : node_(node), type_(type), options_(std::move(options)), fallback_(std::move(fallback)) {}

Addresses LibraryOperation::addresses(Binder& binder, const Epilogue& epilogue) const {
    const auto of = [&](Value v) { return binder.address(base_of(v)); };
    return {of(node_.input(0)), of(node_.input(1)), epilogue.bias ? of(node_.input(2)) : 0,
            epilogue.residual ? of(node_->inputs.back()) : 0, of(node_)};
}

std::optional<Plan> LibraryOperation::choose_plan(const Call& call, size_t refusals,
                                                  Stream& stream) const {
    const bool times = options_->benchmark && refusals == 0;
    const std::vector<Plan> plans =
        call.plans(times ? most_candidates : std::min(refusals + 1, most_candidates));
    if (refusals >= plans.size())
        return std::nullopt;
    if (!times || plans.size() == 1)
        return plans[refusals];
    return plans.at(
        options_->agreed_choice(call.key, [&] { return fastest(plans, call.addresses, stream); }));
}

Launch LibraryOperation::bind(Binder& binder) const {
    const auto fall_back = [&](const std::string& reason) {
        return Launch{fallback_(binder).enqueue, "generated", reason};
    };
    Stream& stream = binder.stream;
    PlanCache& cache = stream.local<PlanCache>();
    std::vector<std::pair<std::shared_ptr<Choice>, Addresses>> parts;
    for (const Call& call : calls(binder)) {
        const std::shared_ptr<Choice>* choice = cache.find(call.key);
        if (!choice || (*choice)->is_ruled_out) {
            const size_t refusals = choice ? (*choice)->refusals + 1 : 0;
            choice = &cache.insert(
                call.key, std::make_shared<Choice>(Choice{
                              choose_plan(call, refusals, stream), refusals,
                              choice ? (*choice)->reason
                                     : std::string(library()) + " has no algorithm for it"}));
        }
        if (!(*choice)->plan)
            return fall_back((*choice)->reason);
        stream.reserve_workspace((*choice)->plan->workspace_bytes);
        parts.emplace_back(*choice, call.addresses);
    }
    if (parts.empty())
        return fall_back("");
    const auto enqueue = [parts] {
        for (const auto& [choice, addresses] : parts)
            try {
                choice->plan->run(addresses);
            } catch (Declined& refusal) {
                refusal.rule_out = [choice = choice, reason = std::string(refusal.what())] {
                    choice->is_ruled_out = true;
                    choice->reason = reason;
                };
                throw;
            }
    };
    return {enqueue, library()};
}

} // namespace ov::nvidia_gpu
