#include "plugin/compile.hpp"

#include "backends/backends.hpp"
#include "passes/passes.hpp"

namespace ov::nvidia_gpu {
namespace {

Precision precision_for(const Graph& graph, const Config& config, int architecture) {
    const bool has_bf16_and_tf32 = cuda::has_bf16_and_tf32(architecture);
    if (config.precision == element::bf16 && !has_bf16_and_tf32)
        OPENVINO_THROW("INFERENCE_PRECISION_HINT bf16 needs a GPU of compute capability 8.0 or "
                       "later. Use f16.");
    return {config.precision.is_dynamic() && config.strict() ? element::f32 : config.precision,
            !config.strict() && has_bf16_and_tf32, has_bf16_and_tf32,
            config.activations_scale > 0 ? config.activations_scale : graph.activations_scale,
            config.kernels != Config::Kernels::Library};
}

std::unique_ptr<Program> program_for(const std::shared_ptr<Graph>& graph,
                                     const Precision& precision, const ProgramContext& context) {
    optimise(*graph, precision);
    auto program = std::make_unique<Program>(graph, precision, context);
    program->arrange(tasks_for(*program));
    for (size_t k = 0; k < graph->segments.size(); ++k)
        if (const auto& flow = graph->segments[k].flow)
            for (const auto& body : flow->bodies)
                program->segments[k].bodies.push_back(program_for(body, precision, context));
    return program;
}

} // namespace

std::unique_ptr<Program> assemble(const std::shared_ptr<Graph>& graph, const Config& config,
                                  const Gpu& gpu, std::shared_ptr<Choices> choices) {
    const Precision precision = precision_for(*graph, config, gpu.architecture);
    try {
        return program_for(graph, precision,
                           {gpu, std::make_shared<KernelSet>(gpu.architecture),
                            std::make_shared<Log>(config.log_level), std::move(choices),
                            config.benchmark && !config.strict(),
                            config.kernels == Config::Kernels::Own});
    } catch (const InvalidModel&) {
        throw;
    } catch (const std::bad_alloc&) {
        throw;
    } catch (const std::exception& error) {
        OPENVINO_THROW("Planning the model's steps met ", own_fault(error), ".");
    }
}

} // namespace ov::nvidia_gpu
