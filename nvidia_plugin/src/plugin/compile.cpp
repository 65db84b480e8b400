#include "plugin/compile.hpp"

#include "codegen/fused_operation.hpp"
#include "graph/passes.hpp"
#include "kernels/attention.hpp"
#include "kernels/headers.hpp"
#include "libraries/convolution.hpp"
#include "libraries/matmul.hpp"
#include "lowering/lower.hpp"
#include "runtime/upload.hpp"

namespace ov::nvidia_gpu {
namespace {

[[noreturn]] void throw_refusals(const std::vector<Refusal>& refusals) {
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

Precision precision_for(const Config& config, const cuda::Device& device) {
    if (config.precision == element::bf16 && !device.has_bf16_and_tf32())
        OPENVINO_THROW("INFERENCE_PRECISION_HINT bf16 needs compute capability 8.0, which ",
                       device.name, " lacks. Use f16.");
    return {config.precision.is_dynamic() && config.strict() ? element::f32 : config.precision,
            !config.strict(), device.has_bf16_and_tf32()};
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
    Assembler(Program& program, const Config& config, const cuda::Device& device)
        : program_(program), device_(device),
          options_(std::make_shared<LibraryOptions>(!config.strict() && device.has_bf16_and_tf32(),
                                                    config.benchmark)) {}

    std::unique_ptr<Operation> operation_for(const Step& step) {
        const Value root = step.root;
        const Type type = program_.storage.of(root);
        const auto fallback = [&program = program_, step](Binder& binder) {
            return bind_plain_form(program, step, binder);
        };
        if (root.as<Constant>())
            return std::make_unique<Upload>(root);
        if (root.as<MatMul>())
            return std::make_unique<MatMulOperation>(root, type, options_, fallback);
        if (root.as<Convolution>())
            return std::make_unique<ConvolutionOperation>(root, type, options_, fallback);
        if (root.as<Attention>())
            return std::make_unique<AttentionOperation>(
                program_, root, type == element::f32 ? options_->tf32 : device_.has_bf16_and_tf32(),
                attention_kernels_);
        return std::make_unique<FusedOperation>(program_, step);
    }

private:
    Program& program_;
    const cuda::Device& device_;
    const std::shared_ptr<LibraryOptions> options_;
    AttentionOperation::Shared attention_kernels_;
};

} // namespace

std::shared_ptr<const Program> compile(const ov::Model& model, const Config& config,
                                       const std::shared_ptr<const cuda::Device>& device) {
    if (device->architecture < 75)
        OPENVINO_THROW("CUDA 13 needs a GPU of compute capability 7.5 or later, and ", device->name,
                       " has ", device->architecture / 10.0, ".");
    const Precision precision = precision_for(config, *device);
    Lowered lowered = lower(model);
    if (!lowered.refusals.empty())
        throw_refusals(lowered.refusals);
    optimise(*lowered.graph, precision);

    const cuda::ContextScope scope(*device);
    const auto program = cuda::make_on<Program>(device, std::move(lowered.graph), precision,
                                                kernel_headers(), device->architecture);
    Assembler assembler(*program, config, *device);
    std::vector<Task> tasks;
    for (const Step& step : schedule(*program->graph))
        tasks.push_back({step, assembler.operation_for(step)});
    program->load(std::move(tasks));
    return program;
}

} // namespace ov::nvidia_gpu
