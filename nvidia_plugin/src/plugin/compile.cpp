#include "plugin/compile.hpp"

#include "backends/attention.hpp"
#include "backends/convolution.hpp"
#include "backends/cublaslt.hpp"
#include "backends/custom_call.hpp"
#include "backends/cutensor.hpp"
#include "backends/generated.hpp"
#include "backends/packed_matmul.hpp"
#include "backends/upload.hpp"
#include "codegen/headers.hpp"
#include "passes/passes.hpp"

namespace ov::nvidia_gpu {
namespace {

Precision precision_for(const Config& config, int architecture) {
    const bool has_bf16_and_tf32 = cuda::has_bf16_and_tf32(architecture);
    if (config.precision == element::bf16 && !has_bf16_and_tf32)
        OPENVINO_THROW("INFERENCE_PRECISION_HINT bf16 needs a GPU of compute capability 8.0 or "
                       "later. Use f16.");
    return {config.precision.is_dynamic() && config.strict() ? element::f32 : config.precision,
            !config.strict() && has_bf16_and_tf32, has_bf16_and_tf32};
}

cuda::Includes kernel_headers() {
    cuda::Includes includes;
    for (const kernels::Header& header : kernels::headers()) {
        includes.names.push_back(header.name);
        includes.texts.push_back(header.text);
    }
    return includes;
}

/// Whether a generated kernel sums the terms of a matmul or convolution, and many of them.
bool computes_large_product(const Step& step) {
    constexpr double many_terms = 1 << 20;
    const Values members = step.all_members();
    return std::any_of(members.begin(), members.end(), [](Value v) {
        return v.as<Reduce>() && !v->constant &&
               std::any_of(
                   v->origins.begin(), v->origins.end(),
                   [&](size_t layer) { return v.graph().layers[layer].has_plain_product; }) &&
               typical_count(v.input(0).dims()) >= many_terms;
    });
}

class Assembler {
public:
    Assembler(const Config& config, int architecture)
        : precision_(precision_for(config, architecture)),
          kernels_(std::make_shared<KernelSet>(kernel_headers(), architecture)),
          options_(std::make_shared<LibraryOptions>(precision_.tf32, config.benchmark)),
          log_(std::make_shared<Log>(config.log_level)) {}

    std::unique_ptr<Program> program_for(const std::shared_ptr<Graph>& graph) {
        optimise(*graph, precision_);
        auto program = std::make_unique<Program>(graph, precision_, kernels_, log_);
        std::vector<Task> tasks;
        for (const Step& step : schedule(*graph))
            tasks.push_back({step, operation_for(*program, step)});
        program->arrange(std::move(tasks));
        for (size_t k = 0; k < graph->segments.size(); ++k)
            if (const auto& flow = graph->segments[k].flow)
                for (const auto& body : flow->bodies)
                    program->segments[k].bodies.push_back(program_for(body));
        return program;
    }

private:
    std::unique_ptr<Operation> operation_for(Program& program, const Step& step) {
        const Value root = step.root;
        const Type type = program.storage.of(root);
        const auto fallback = [&program, step](Binder& binder) {
            return bind_plain_form(program, step, binder);
        };
        if (root.as<Break>())
            return nullptr;
        if (root.as<Constant>())
            return std::make_unique<Upload>(root);
        if (root.as<MatMul>())
            return std::make_unique<MatMulOperation>(root, type, options_, fallback);
        if (root.as<Convolution>())
            return std::make_unique<ConvolutionOperation>(root, type, options_, fallback);
        if (root.as<Contraction>())
            return std::make_unique<ContractionOperation>(root, type, options_, fallback);
        if (root.as<Attention>())
            return std::make_unique<AttentionOperation>(
                program, root, type == element::f32 ? precision_.tf32 : precision_.device_has_bf16,
                attention_kernels_);
        if (const Value product = is_packed_matmul(root) ? unpacked_matmul(root) : Value())
            return std::make_unique<PackedMatMulOperation>(
                program, root, product, operation_for(program, {product, step.inputs}));
        if (root.as<Routine>())
            return std::make_unique<RoutineOperation>(program, root);
        if (computes_large_product(step))
            program.warn_of_slow(step, "the libraries have no algorithm for its type");
        return std::make_unique<FusedOperation>(program, step);
    }

    const Precision precision_;
    const std::shared_ptr<KernelSet> kernels_;
    const std::shared_ptr<LibraryOptions> options_;
    const std::shared_ptr<Log> log_;
    AttentionOperation::Shared attention_kernels_;
};

} // namespace

std::unique_ptr<Program> assemble(const std::shared_ptr<Graph>& graph, const Config& config,
                                  int architecture) {
    Assembler assembler(config, architecture);
    try {
        return assembler.program_for(graph);
    } catch (const InvalidModel&) {
        throw;
    } catch (const std::bad_alloc&) {
        throw;
    } catch (const std::exception& error) {
        OPENVINO_THROW("Planning the model's steps met ", own_fault(error), ".");
    }
}

} // namespace ov::nvidia_gpu
