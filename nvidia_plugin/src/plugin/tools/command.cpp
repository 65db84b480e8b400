// What the `openvino-nvidia` command asks of the plugin, through openvino_nvidia/_tool/plugin.py.
#include <cuda.h>

#include <openvino/runtime/core.hpp>

#include "backends/race.hpp"
#include "plugin/compile.hpp"
#include "plugin/runtime_model.hpp"

namespace ov::nvidia_gpu {
namespace {

/// Takes one record of the answer: its kind, then its fields.
using Receiver = void (*)(const char* const* fields, size_t count);

void send(Receiver receive, const std::vector<std::string>& fields) {
    const auto texts = each(fields, [](const std::string& field) { return field.c_str(); });
    receive(texts.data(), texts.size());
}

template <class Body> void answer(Receiver receive, const Body& body) {
    try {
        body();
    } catch (const std::exception& error) {
        send(receive, {"error", error.what()});
    }
}

/// `shapes` holds names and shapes in turn, and ends with null. No name means the only input.
std::shared_ptr<ov::Model> read_model(const std::string& path, const char* const* shapes) {
    const auto model = ov::Core().read_model(path);
    std::map<ov::Output<ov::Node>, ov::PartialShape> wanted;
    for (; *shapes; shapes += 2)
        wanted[**shapes ? model->input(shapes[0]) : model->input()] = ov::PartialShape(shapes[1]);
    if (!wanted.empty())
        model->reshape(wanted);
    return model;
}

bool has_fixed_size(const Allocation& tensor) { return is_static(tensor.value.dims()); }

void report_memory(const Program& program, Receiver receive) {
    Evaluator evaluate;
    const Placement weights = place_in_sequence(byte_sizes(program.weights, evaluate));
    send(receive, {"weights", std::to_string(weights.bytes)});
    for (const SegmentPlan& segment : program.segments) {
        std::string bytes;
        if (all_of(segment.inputs, has_fixed_size) && all_of(segment.tensors, has_fixed_size))
            bytes =
                std::to_string(place_in_sequence(byte_sizes(segment.inputs, evaluate)).bytes +
                               segment.planner.place(byte_sizes(segment.tensors, evaluate)).bytes);
        send(receive, {"activations", bytes});
        for (const auto& body : segment.bodies)
            report_memory(*body, receive);
    }
}

/// Its blocks, its threads, and the bytes of its tensors. Each is empty where it is not fixed.
std::vector<std::string> sizes_of(const Program& program, const Task& task) {
    const auto written = [](const Expr& e) {
        return e.is_constant() ? text(e.constant_term()) : "";
    };
    Expr bytes = 0;
    for (Value v :
         join(task.step.outputs(), Values(task.step.inputs.begin(), task.step.inputs.end())))
        bytes = bytes + count(v.dims()) * program.storage.of(v).size();
    const auto grid = task.candidates.empty() ? std::nullopt : task.candidates[0]->grid();
    const bool is_fixed = grid && grid->blocks.is_constant() && bytes.is_constant();
    return {is_fixed ? written(grid->blocks) : "", is_fixed ? text(grid->threads) : "",
            written(bytes)};
}

void inspect(const ov::Model& model, const Config& config, int architecture, Receiver receive) {
    for (const auto& input : model.inputs())
        send(receive,
             {"input",
              input.get_names().empty() ? input.get_node()->get_friendly_name()
                                        : input.get_any_name(),
              input.get_element_type().get_type_name(), input.get_partial_shape().to_string()});
    const Lowered lowered = lower(model);
    for (const auto& [node, reason, kind] : lowered.refusals) {
        if (kind != Refusal::Unsupported)
            check_refusals(model, lowered.refusals);
        send(receive, {"unsupported", node->get_friendly_name(), node->get_type_name(),
                       node->get_type_info().get_version(), reason});
    }
    if (!lowered.refusals.empty() && hetero_helps(model, lowered.refusals))
        send(receive, {"hetero"});
    for (const auto& need : lowered.needs)
        send(receive, {"decides", std::to_string(need.first)});
    if (!lowered.refusals.empty() || !lowered.needs.empty())
        return;

    const auto program = assemble(lowered.graph, config, Gpu::typical(architecture));
    drop_unpromising(*program);
    for (const StepDescription& step : describe_steps(*program))
        send(receive, join({"step", step.name, step.layer_type, step.implementation,
                            step.precision.get_type_name(), step.layers},
                           sizes_of(*program, *step.task)));
    report_memory(*program, receive);
    KernelSet& set = *program->kernels;
    for (const KernelSource& source : set.sources())
        send(receive, {"kernel", set.name(source), set.program_text({source})});
    for (size_t k = 0; k < cuda::kernel_headers.names.size(); ++k)
        send(receive, {"header", cuda::kernel_headers.names[k], cuda::kernel_headers.texts[k]});
}

} // namespace

#pragma GCC visibility push(default)
extern "C" {

void openvino_nvidia_inspect(Receiver receive, const char* path, const char* const* shapes,
                             const char* precision, int architecture) {
    answer(receive, [&] {
        cuda::check_architecture("sm_" + std::to_string(architecture), architecture);
        const Config config = Config().with({{ov::hint::inference_precision.name(), precision}});
        inspect(*read_model(path, shapes), config, architecture, receive);
    });
}

void openvino_nvidia_build(Receiver receive) {
    send(receive, {"build", release, std::to_string(CUDA_VERSION / 1000)});
}

void openvino_nvidia_open_library(Receiver receive, const char* name) {
    const std::map<std::string, const cuda::Library& (*)()> libraries{{"driver", cuda::driver},
                                                                      {"NVRTC", cuda::nvrtc},
                                                                      {"cuBLASLt", cuda::cublas},
                                                                      {"cuDNN", cuda::cudnn},
                                                                      {"cuTENSOR", cuda::cutensor}};
    answer(receive, [&] { send(receive, {"path", libraries.at(name)().path().string()}); });
}

void openvino_nvidia_check_driver(Receiver receive) {
    answer(receive, [&] { send(receive, {"gpus", std::to_string(cuda::device_count())}); });
}

void openvino_nvidia_check_gpu(Receiver receive, int ordinal) {
    answer(receive, [&] {
        const cuda::Device device(ordinal);
        send(receive, {"gpu", device.name, std::to_string(device.architecture)});
        cuda::check_architecture(device.name, device.architecture);
        device.context();
    });
}
}
#pragma GCC visibility pop

} // namespace ov::nvidia_gpu
