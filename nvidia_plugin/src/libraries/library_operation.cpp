#include "libraries/library_operation.hpp"

#include <cmath>

namespace ov::nvidia_gpu {
namespace {

/// Layers with equal problems share a plan. A null plan means that the library has none.
struct PlanCache : Recent<ProblemKey, std::shared_ptr<Plan>> {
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
    const auto graph = cuda::capture(stream.get(), enqueue);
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

Launch LibraryOperation::bind_plan(Binder& binder, const ProblemKey& key,
                                   const Addresses& addresses, const Candidates& candidates) const {
    Stream& stream = binder.stream;
    PlanCache& cache = stream.local<PlanCache>();
    std::shared_ptr<Plan>* plan = cache.find(key);
    if (!plan) {
        constexpr size_t timed_candidates = 8;
        const std::vector<Plan> plans = candidates(options_->benchmark ? timed_candidates : 1);
        const size_t choice =
            plans.size() < 2
                ? 0
                : options_->agreed_choice(key, [&] { return fastest(plans, addresses, stream); });
        plan =
            &cache.insert(key, plans.empty() ? nullptr : std::make_shared<Plan>(plans.at(choice)));
    }
    if (!*plan)
        return fallback_(binder);
    stream.reserve_workspace((*plan)->workspace_bytes);
    return [plan = *plan, addresses] { plan->run(addresses); };
}

} // namespace ov::nvidia_gpu
