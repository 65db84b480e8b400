#include "plugin/compile.hpp"

#include "codegen/fused_operation.hpp"
#include "graph/passes.hpp"
#include "kernels/attention.hpp"
#include "kernels/headers.hpp"
#include "kernels/routine.hpp"
#include "libraries/contraction.hpp"
#include "libraries/convolution.hpp"
#include "libraries/matmul.hpp"
#include "libraries/packed_matmul.hpp"
#include "runtime/upload.hpp"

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

class Assembler {
public:
    Assembler(const Config& config, int architecture)
        : precision_(precision_for(config, architecture)),
          kernels_(std::make_shared<KernelSet>(kernel_headers(), architecture)),
          options_(std::make_shared<LibraryOptions>(precision_.tf32, config.benchmark)) {}

    std::unique_ptr<Program> program_for(const std::shared_ptr<Graph>& graph) {
        optimise(*graph, precision_);
        auto program = std::make_unique<Program>(graph, precision_, kernels_);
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
        return std::make_unique<FusedOperation>(program, step);
    }

    const Precision precision_;
    const std::shared_ptr<KernelSet> kernels_;
    const std::shared_ptr<LibraryOptions> options_;
    AttentionOperation::Shared attention_kernels_;
};

} // namespace

void check_refusals(const std::vector<Refusal>& refusals) {
    if (refusals.empty())
        return;
    std::map<std::string, std::vector<std::string>> nodes_by_kind;
    for (const auto& [node, reason] : refusals) {
        const auto& info = node->get_type_info();
        const std::string kind = std::string(info.name) + " (" + info.get_version() + ")";
        nodes_by_kind[reason.empty() ? kind : kind + ", as " + reason].push_back(
            node->get_friendly_name());
    }
    std::ostringstream list;
    for (const auto& [kind, names] : nodes_by_kind) {
        list << "\n  " << kind << ": '" << names[0] << "'";
        if (names.size() > 1)
            list << " and " << names.size() - 1 << " more";
    }
    OPENVINO_THROW("NVIDIA cannot run these operations of the model:", list.str(),
                   "\nCompile for HETERO:NVIDIA,CPU to run them on the CPU.");
}

std::unique_ptr<Program> assemble(const std::shared_ptr<Graph>& graph, const Config& config,
                                  int architecture) {
    return Assembler(config, architecture).program_for(graph);
}

} // namespace ov::nvidia_gpu
