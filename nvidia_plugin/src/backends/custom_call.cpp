#include "backends/custom_call.hpp"

#include "codegen/source_text.hpp"

namespace ov::nvidia_gpu {

RoutineOperation::RoutineOperation(Program& program, Value node)
    : node_(node), op_(*node.as<Routine>()),
      tensors_(join({node}, part(node->inputs, op_.updates))) {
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
    kernel_ = &program.kernels.add(
        {op_.header, op_.threads, parameters, text("    ", op_.function, "(", arguments, ");\n")});
}

Launch RoutineOperation::bind(Binder& binder) const {
    Evaluator& evaluate = binder.evaluate;
    std::vector<uint64_t> arguments;
    for (Value v : tensors_)
        arguments.push_back(binder.address(base_of(v)));
    // The scratch memory and the pass are filled in at each launch.
    arguments.resize(arguments.size() + (op_.scratch_bytes != 0));
    for (const Expr& number : op_.numbers)
        arguments.push_back(evaluate(number));
    arguments.push_back(0);
    binder.stream.reserve_workspace(evaluate(op_.scratch_bytes));

    return {[this, arguments, &stream = binder.stream, blocks = evaluate(op_.blocks),
             passes = evaluate(op_.passes),
             initial = op_.updates ? binder.address(base_of(node_.input(0))) : 0,
             bytes = evaluate(count(node_.dims())) * node_.type().size()]() mutable {
        if (op_.updates)
            CUDA_CALL(cuMemcpyDtoDAsync, arguments[0], initial, bytes, stream.get());
        if (op_.scratch_bytes != 0)
            arguments[tensors_.size()] = stream.workspace().address();
        for (int64_t pass = 0; blocks > 0 && pass < passes; ++pass) {
            arguments.back() = pass;
            kernel_->launch(blocks, arguments, stream.get());
        }
    }};
}

} // namespace ov::nvidia_gpu
