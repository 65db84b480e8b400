#include "backends/backends.hpp"

namespace ov::nvidia_gpu {
namespace {

class HandWritten : public Candidate {
public:
    HandWritten(Program& program, Value node, const CustomCall& op)
        : Candidate(op.function.substr(0, op.function.find('<'))), node_(node), op_(op),
          tensors_(join({node}, part(node->inputs, op.updates))) {
        std::vector<std::string> types;
        for (Value v : tensors_)
            types.push_back(text(types.empty() ? "" : "const ", memory_type(v.type()), "*"));
        if (op_.scratch_bytes != 0)
            types.emplace_back("void*");
        types.resize(types.size() + op_.numbers.size() + (op_.passes != 1), "i64");
        std::string parameters, arguments;
        for (size_t k = 0; k < types.size(); ++k) {
            parameters += text(k ? ", " : "", types[k], " a", k);
            arguments += text(k ? ", " : "", "a", k);
        }
        kernel_ = &program.kernels->add({op_.header, op_.threads, parameters,
                                         text("    ", op_.function, "(", arguments, ");\n"),
                                         op_.shared_bytes, op_.cluster});
    }

    bool prepare(Stream&, Log&) override { return kernel_->fits; }

    std::optional<Work> bind(Binder& binder) const override {
        Evaluator& evaluate = binder.evaluate;
        Launch launch{KernelLaunch{kernel_, evaluate(op_.blocks), evaluate(op_.passes)}, {}};
        for (Value v : tensors_)
            launch.operands.push_back(v == node_ ? writes(v) : reads(v));
        if (op_.scratch_bytes != 0)
            launch.operands.push_back({Operand::Workspace});
        for (const Expr& value : join(op_.numbers, Dims(op_.passes != 1, 0)))
            launch.operands.push_back(number(evaluate(value)));
        Work work{{launch}, size_t(evaluate(op_.scratch_bytes))};
        if (op_.updates)
            work.launches = {{Copy{evaluate(count(node_.dims())) * node_.type().size()},
                              {writes(node_), reads(node_.input(0))}},
                             launch};
        return work;
    }

    std::optional<Grid> grid() const override { return Grid{op_.blocks, op_.threads}; }

private:
    const Value node_;
    const CustomCall& op_;
    /// The result, then the inputs that the kernel takes.
    const Values tensors_;
    const Kernel* kernel_;
};

} // namespace

Candidates custom_calls(Program& program, Value node) {
    const CustomCall& op = *node.as<CustomCall>();
    Candidates list;
    for (const CustomCall& faster : op.preferred)
        if (faster.shared_bytes <= program.gpu.shared_bytes &&
            (faster.cluster == 1 || program.gpu.has_clusters_and_dependent_launch()))
            list.push_back(std::make_unique<HandWritten>(program, node, faster));
    if (list.empty() || op.preferred[0].cluster > 1)
        list.push_back(std::make_unique<HandWritten>(program, node, op));
    return list;
}

} // namespace ov::nvidia_gpu
