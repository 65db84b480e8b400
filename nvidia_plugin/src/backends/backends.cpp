#include "backends/backends.hpp"

#include "backends/generated.hpp"
#include "passes/epilogues.hpp"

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

/// One generated kernel, for the shapes where `applies` holds.
class Generated : public Candidate {
public:
    Generated(const char* name, std::unique_ptr<GeneratedKernel> kernel, const Expr& applies = 1)
        : Candidate(name), kernel_(std::move(kernel)), applies_(applies) {}

    std::optional<Work> bind(Binder& binder) const override {
        return binder.evaluate(applies_) ? std::optional(Work{{kernel_->launch(binder)}})
                                         : std::nullopt;
    }

    bool reports_overflow() const override { return true; }

private:
    const std::unique_ptr<GeneratedKernel> kernel_;
    const Expr applies_;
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

Candidates candidates_for(Program& program, const Step& step,
                          const std::shared_ptr<Backends>& backends) {
    const Value anchor = step.anchor;
    Candidates list;
    if (step.root.as<Constant>()) {
        list.push_back(std::make_unique<Upload>(step.root));
    } else if (!anchor) {
        if (computes_large_product(step))
            program.warn_of_slow(step, "the libraries have no algorithm for its type");
        list.push_back(std::make_unique<Generated>("generated", generic_kernel(program, step)));
    } else if (anchor.as<Attention>()) {
        list = attention(program, anchor, backends);
    } else if (anchor.as<CustomCall>()) {
        list.push_back(custom_call(program, anchor));
    } else if (!anchor.as<HostSync>()) {
        const Expr own = suits_own_kernel(anchor);
        if (own != 0)
            list.push_back(
                std::make_unique<Generated>("packed_matmul",
                                            std::make_unique<GeneratedKernel>(
                                                program, step, std::vector{columns_schedule(step)}),
                                            own));
        if (own == 1)
            return list;
        const auto library = anchor.as<MatMul>()        ? cublaslt
                             : anchor.as<Convolution>() ? cudnn_convolution
                                                        : cutensor;
        list.push_back(library(program, step, backends));
        list.push_back(
            std::make_unique<Generated>("generated", generic_kernel(program, step, false)));
    }
    return list;
}

} // namespace

std::vector<Task> tasks_for(Program& program, const std::shared_ptr<Backends>& backends) {
    const ValueSet hidden = read_by_activating_calls(*program.graph, program.storage);
    return each(fuse(*program.graph), [&](const Step& step) {
        Task task{step, candidates_for(program, step, backends)};
        for (auto& candidate : task.candidates)
            if (hidden.count(step.root) && !candidate->reports_overflow())
                candidate = searched_for_overflow(program, step.root, std::move(candidate));
        return task;
    });
}

} // namespace ov::nvidia_gpu
