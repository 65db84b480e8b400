#include "backends/backends.hpp"

#include "backends/generated.hpp"
#include "schedule/products.hpp"

namespace ov::nvidia_gpu {
namespace {

/// Copies a constant to the device as it is. Kernels then give it its type and layout.
class Upload : public Candidate {
public:
    explicit Upload(Value constant) : Candidate("upload"), constant_(constant) {}

    std::optional<Work> bind(Binder& binder) const override {
        const size_t bytes = binder.evaluate(count(constant_.dims())) * constant_.type().size();
        return Work{{{Copy{bytes, constant_.as<Constant>()->data}, {writes(constant_)}}}};
    }

private:
    const Value constant_;
};

/// Whether a generated kernel sums the terms of a matmul or convolution, and many of them.
bool computes_large_product(const Step& step) {
    constexpr double many_terms = 1 << 20;
    return any_of(step.all_members(), [](Value v) {
        return v.as<Reduce>() && !v->constant &&
               any_of(v->origins,
                      [&](size_t layer) { return v.graph().layers[layer].has_plain_product; }) &&
               typical_count(v.input(0).dims()) >= many_terms;
    });
}

Candidates candidates_for(Program& program, const Step& step) {
    const Value anchor = step.anchor;
    Candidates list;
    if (step.root.as<Constant>()) {
        list.push_back(std::make_unique<Upload>(step.root));
    } else if (!anchor) {
        if (computes_large_product(step))
            program.warn_of_slow(step, "the libraries have no algorithm for its type");
        list = generated(program, step);
    } else if (step.fused) {
        list = own_products(program, step);
    } else if (anchor.as<Attention>()) {
        list = attention(program, anchor);
    } else if (anchor.as<CustomCall>()) {
        list = custom_calls(program, anchor);
    } else if (!anchor.as<HostSync>()) {
        const auto library = anchor.as<MatMul>()        ? cublaslt
                             : anchor.as<Convolution>() ? cudnn_convolution
                                                        : cutensor;
        list = generated(program, step, false);
        list.insert(list.begin(), library(program, step));
    }
    return list;
}

} // namespace

std::vector<Task> tasks_for(Program& program) {
    const Graph& graph = *program.graph;
    const auto hidden = read_by_activating_calls(graph, program.storage);
    const auto steps = with_products_fused(fuse(graph), graph, program.storage, program.gpu,
                                           program.times && !program.forces_own);
    std::vector<Task> tasks;
    // Where each group starts, and where its product is.
    std::map<size_t, size_t> first, product;
    for (const Step& step : with_neighbours_joined(steps)) {
        first.emplace(step.group, tasks.size());
        if (step.anchor)
            product.emplace(step.group, tasks.size());
        const size_t replaces =
            step.fused ? tasks.size() - (step.fused->prologue ? first : product)[step.group] : 0;
        tasks.push_back({step, candidates_for(program, step), replaces});
        for (auto& candidate : tasks.back().candidates)
            if (hidden.count(step.root) && !candidate->reports_overflow())
                candidate = searched_for_overflow(program, step.root, hidden.at(step.root),
                                                  std::move(candidate));
        // Its result would need a search of its own.
        if (step.root.as<Attention>() && !program.forces_own && !hidden.count(step.root))
            if (auto rival = cudnn_attention(program, step.root)) {
                tasks.push_back({step, {}, 1});
                tasks.back().candidates.push_back(std::move(rival));
            }
    }
    return tasks;
}

} // namespace ov::nvidia_gpu
