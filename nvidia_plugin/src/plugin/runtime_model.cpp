#include "plugin/runtime_model.hpp"

#include <openvino/op/parameter.hpp>
#include <openvino/op/result.hpp>

#include "plugin/openvino_interface.hpp"

namespace ov::nvidia_gpu {
namespace {

template <class Op> bool computes(const Step& step) {
    return std::any_of(step.members.begin(), step.members.end(),
                       [](Value v) { return v.as<Op>(); });
}

const char* layer_type(const Step& step) {
    if (computes<Convolution>(step))
        return "Convolution";
    if (computes<MatMul>(step))
        return "MatMul";
    if (computes<Attention>(step))
        return "ScaledDotProductAttention";
    if (computes<Reduce>(step))
        return "Reduce";
    if (computes<Gather>(step))
        return "Gather";
    return computes<Map>(step) ? "Eltwise" : "Reorder";
}

ov::PartialShape partial_shape(const Dims& dims) {
    std::vector<ov::Dimension> extents;
    for (const Expr& extent : dims)
        extents.emplace_back(extent.constant().value_or(-1));
    return extents;
}

void annotate(ov::Node& node, const StepDescription& step, size_t order, const std::string& time) {
    node.set_friendly_name(step.name);
    ov::RTMap& info = node.get_rt_info();
    info["layerType"] = step.layer_type;
    info["originalLayersNames"] = step.layers;
    info["primitiveType"] = step.implementation;
    info["runtimePrecision"] = step.precision.get_type_name();
    info["outputPrecisions"] = node.get_output_element_type(0).get_type_name();
    info["execOrder"] = std::to_string(order);
    info["execTimeMcs"] = time;
}

} // namespace

std::vector<StepDescription> describe_steps(const Program& program) {
    const std::vector<Layer>& layers = program.graph->layers;
    std::vector<StepDescription> steps;
    std::set<std::string> taken;
    for (const Task& task : program.inference.tasks) {
        const Value root = task.step.root;
        StepDescription step{"", layer_type(task.step), "", task.operation->implementation(),
                             program.storage.of(root)};
        const Origins origins = program.origins(task.step);
        for (size_t origin : origins)
            step.layers += (step.layers.empty() ? "" : ",") + layers[origin].name;
        // A library call is known by its product, and a kernel by what it ends with.
        std::string name = origins.empty() ? step.layer_type : layers[*origins.rbegin()].name;
        if (is_opaque(root) && !root->origins.empty())
            name = layers[*root->origins.begin()].name;
        else if (step.layer_type == "Reorder")
            name += "/reorder";
        step.name = name;
        for (int copy = 2; !taken.insert(step.name).second; ++copy)
            step.name = name + "/" + std::to_string(copy);
        steps.push_back(std::move(step));
    }
    return steps;
}

std::shared_ptr<ov::Model> runtime_model(const Program& program,
                                         const std::vector<ov::Output<const ov::Node>>& inputs,
                                         const std::vector<double>& microseconds) {
    const std::string untimed = "not_executed";
    size_t order = 0;
    ValueMap<ov::Output<ov::Node>> ports;
    ov::ParameterVector parameters;
    for (size_t k = 0; k < inputs.size(); ++k) {
        const Type type = inputs[k].get_element_type();
        const std::string& name = inputs[k].get_node()->get_friendly_name();
        parameters.push_back(
            std::make_shared<ov::op::v0::Parameter>(type, inputs[k].get_partial_shape()));
        annotate(*parameters[k], {name, "Input", name, "undef", type}, order++, untimed);
        ports[program.graph->inputs[k]] = parameters[k];
    }
    const std::vector<StepDescription> steps = describe_steps(program);
    for (size_t k = 0; k < steps.size(); ++k) {
        const Step& step = program.inference.tasks[k].step;
        ov::OutputVector sources;
        for (Value input : step.inputs)
            if (!input->constant)
                sources.push_back(ports.at(input));
        const Values outputs = step.outputs();
        const auto node =
            std::make_shared<ov::exec_model_info::ExecutionNode>(sources, outputs.size());
        for (size_t j = 0; j < outputs.size(); ++j) {
            node->set_output_type(j, program.storage.of(outputs[j]),
                                  partial_shape(outputs[j].dims()));
            ports[outputs[j]] = node->output(j);
        }
        annotate(*node, steps[k], order++,
                 microseconds.empty() ? untimed : std::to_string(std::lround(microseconds[k])));
    }
    ov::ResultVector results;
    for (Value output : program.graph->outputs) {
        // A constant output has no step.
        if (output->constant || base_of(output)->constant)
            continue;
        const std::string name = "output/" + std::to_string(results.size());
        results.push_back(std::make_shared<ov::op::v0::Result>(ports.at(base_of(output))));
        annotate(*results.back(), {name, "Output", "", "undef", output.type()}, order++, untimed);
    }
    return std::make_shared<ov::Model>(results, parameters);
}

} // namespace ov::nvidia_gpu
