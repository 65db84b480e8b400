#include "plugin/runtime_model.hpp"

#include <openvino/op/parameter.hpp>
#include <openvino/op/result.hpp>

#include "plugin/openvino_interface.hpp"

namespace ov::nvidia_gpu {
namespace {

template <class Op> bool computes(const Step& step) {
    return any_of(step.all_members(), [](Value v) { return v.as<Op>(); });
}

std::vector<const Task*> all_tasks(const Program& program) {
    std::vector<const Task*> tasks;
    for (const SegmentPlan& segment : program.segments)
        for (const Task& task : segment.tasks)
            tasks.push_back(&task);
    return tasks;
}

std::string layer_type(const Step& step) {
    const Origins& origins = step.root->origins;
    if ((step.root.as<CustomCall>() || step.root.as<HostSync>()) && !origins.empty())
        return step.root.graph().layers[*origins.begin()].type;
    if (computes<Convolution>(step))
        return "Convolution";
    if (computes<MatMul>(step) || computes<Contraction>(step))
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
    return each(dims, [](const Expr& e) { return ov::Dimension(e.constant().value_or(-1)); });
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

std::vector<StepDescription> describe_steps(const Program& program,
                                            const std::function<bool(size_t)>& stands_aside) {
    const std::vector<Layer>& layers = program.graph->layers;
    std::vector<StepDescription> steps;
    std::set<std::string> taken;
    const std::vector<const Task*> tasks = all_tasks(program);
    for (size_t k = 0; k < tasks.size(); ++k) {
        const Task& task = *tasks[k];
        if (stands_aside ? stands_aside(k) : task.stands_aside())
            continue;
        const Value root = task.step.root;
        StepDescription step{"",
                             layer_type(task.step),
                             "",
                             task.implementation(task.latest->candidate),
                             program.storage.of(task.step.fused ? task.step.anchor : root),
                             &task,
                             k};
        const Origins origins = program.origins(task.step);
        for (size_t origin : origins)
            step.layers += (step.layers.empty() ? "" : ",") + layers[origin].name;
        // A library call is known by its product, and a kernel by what it ends with.
        std::string name = origins.empty() ? step.layer_type : layers[*origins.rbegin()].name;
        if (const Value anchor = task.step.anchor; anchor && !anchor->origins.empty())
            name = layers[*anchor->origins.begin()].name;
        else if (step.layer_type == "Reorder")
            name += "/reorder";
        const auto grid = task.candidates.empty() ? std::nullopt : task.candidates[0]->grid();
        step.launches = grid ? grid->launches.constant().value_or(1) : 1;
        for (; step.launch < step.launches; ++step.launch) {
            step.name = name;
            for (int copy = 2; !taken.insert(step.name).second; ++copy)
                step.name = name + "/" + std::to_string(copy);
            steps.push_back(step);
        }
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
    ov::NodeVector nodes;
    for (size_t k = 0; k < inputs.size(); ++k) {
        const Type type = inputs[k].get_element_type();
        const std::string& name = inputs[k].get_node()->get_friendly_name();
        parameters.push_back(
            std::make_shared<ov::op::v0::Parameter>(type, inputs[k].get_partial_shape()));
        annotate(*parameters[k], {name, "Input", name, "undef", type}, order++, untimed);
        ports[program.segments[0].inputs[k].value] = parameters[k];
    }
    const std::vector<StepDescription> steps = describe_steps(program);
    for (size_t k = 0; k < steps.size(); ++k) {
        const Step& step = steps[k].task->step;
        ov::OutputVector sources;
        for (Value input : step.inputs)
            for (Value source : writers_of(input))
                if (const auto port = ports.find(source); port != ports.end())
                    sources.push_back(port->second);
        if (steps[k].launch != 0)
            sources.push_back(nodes.back()->output(0));
        Values outputs = step.outputs();
        if (const auto* end = step.root.as<HostSync>()) {
            outputs.clear();
            for (const Allocation& given : program.segments[end->segment + 1].inputs)
                outputs.push_back(given.value);
        }
        const auto node =
            std::make_shared<ov::exec_model_info::ExecutionNode>(sources, outputs.size());
        for (size_t j = 0; j < outputs.size(); ++j) {
            node->set_output_type(j, program.storage.of(outputs[j]),
                                  partial_shape(outputs[j].dims()));
            ports[outputs[j]] = node->output(j);
        }
        nodes.push_back(node);
        annotate(*node, steps[k], order++,
                 microseconds.empty() ? untimed
                                      : std::to_string(std::lround(microseconds[steps[k].position] /
                                                                   steps[k].launches)));
    }
    ov::ResultVector results;
    const auto add_result = [&](const ov::Output<ov::Node>& port) {
        const std::string name = "output/" + std::to_string(results.size());
        results.push_back(std::make_shared<ov::op::v0::Result>(port));
        annotate(*results.back(), {name, "Output", "", "undef", port.get_element_type()}, order++,
                 untimed);
    };
    // A constant output has no step.
    for (const Terminal& output : program.graph->outputs)
        if (const auto port = ports.find(base_of(output.value)); port != ports.end())
            add_result(port->second);
    // A step that gives only shapes has no reader, and a model drops such nodes.
    for (const auto& node : nodes)
        if (node->get_users().empty())
            add_result(node->output(0));
    return std::make_shared<ov::Model>(results, parameters);
}

} // namespace ov::nvidia_gpu
