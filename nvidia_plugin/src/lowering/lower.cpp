#include "lowering/lower.hpp"

#include "lowering/lowerer.hpp"
#include "lowering/op.hpp"
#include "lowering/types.hpp"
#include "lowering/variables.hpp"

namespace ov::nvidia_gpu {
namespace {

Value parameter_value(Lowerer& lowerer, const ov::Output<const ov::Node>& port,
                      const FixedInput& given) {
    const Type type = port.get_element_type();
    ov::PartialShape shape = port.get_partial_shape();
    if (given.fixed >= Fixed::Shape)
        shape = given.tensor.get_shape();
    else if (given.fixed == Fixed::Rank)
        shape = ov::PartialShape::dynamic(given.tensor.get_shape().size());
    check_limits(*port.get_node(), type, shape);
    const Value input = lowerer.input(type, lowerer.fresh_dims(shape));
    if (given.fixed != Fixed::Values)
        return input;
    const auto copy = std::make_shared<ov::Tensor>(type, given.tensor.get_shape());
    given.tensor.copy_to(*copy);
    return lowerer.constant(type, input.dims(), copy->data(), copy);
}

/// Notes the inputs that would make `value` a constant. False if it depends on computed data.
bool note_needs(const Graph& graph, size_t parameters, const Expr& value,
                std::map<size_t, Fixed>& needs, std::vector<Expr>& questions) {
    std::set<int> symbols;
    value.collect_symbols(symbols);
    const auto note = [&](const Expr& e, size_t input, Fixed what) {
        if (e.atom() && symbols.erase(e.atom()->id))
            needs[input] = std::max(needs[input], what);
    };
    const Segment& first = graph.segments[0];
    const size_t all = symbols.size();
    for (const InputElement& element : first.elements)
        if (element.input < parameters)
            note(element.symbol, element.input, Fixed::Values);
    const bool is_question =
        symbols.size() == all && value.bounds().low >= 0 && value.bounds().high <= 1;
    for (size_t k = 0; k < parameters; ++k)
        for (const Expr& extent : first.inputs[k].dims)
            note(extent, k, is_question ? Fixed::Answer : Fixed::Shape);
    if (is_question && symbols.empty())
        intern(questions, value);
    return symbols.empty();
}

Lowered lower_model(const ov::Model& model, const std::map<size_t, FixedInput>& inputs,
                    const Answers& answers, bool find_caches, bool floors_shapes) {
    Lowerer lowerer;
    lowerer.answers = answers;
    lowerer.parameters = model.inputs().size();
    lowerer.floors_shapes = floors_shapes;
    if (const std::vector<std::string> path{"runtime_options", "ACTIVATIONS_SCALE_FACTOR"};
        model.has_rt_info(path))
        lowerer.graph->activations_scale = std::min(
            std::atof(model.get_rt_info<ov::Any>(path).as<std::string>().c_str()), 65536.0);
    std::map<size_t, Fixed> needs;
    std::vector<Expr> questions;
    Values arguments;
    for (const auto& port : model.inputs()) {
        const size_t k = arguments.size();
        const FixedInput given = inputs.count(k) ? inputs.at(k) : FixedInput{};
        Value& argument = arguments.emplace_back();
        try {
            if (port.get_partial_shape().rank().is_static() || given.fixed != Fixed::Nothing)
                argument = parameter_value(lowerer, port, given);
            else
                needs[k] = Fixed::Rank;
        } catch (const Unsupported&) {
            // The parameter is refused for its type below, with everything else.
        }
        if (!argument)
            lowerer.graph->add_input(element::u8, {});
    }
    Variables variables(model, lowerer, find_caches && needs.empty());
    lowerer.variables = &variables;
    const Values results = lowerer.lower(model, arguments);
    for (const auto& [node, value] : lowerer.unknowns)
        if (!note_needs(*lowerer.graph, arguments.size(), value, needs, questions) && needs.empty())
            lowerer.refusals.push_back({node, "its axes or its rank depend on computed data"});
    for (size_t k = 0; k < results.size() && lowerer.refusals.empty() && needs.empty(); ++k)
        lowerer.graph->outputs.push_back(
            {encode(results[k], model.output(k).get_element_type()), results[k].dims()});
    variables.finish();
    return {lowerer.graph, lowerer.refusals, needs, questions};
}

} // namespace

Lowered lower(const ov::Model& model, const std::map<size_t, FixedInput>& inputs,
              const Answers& answers) {
    const auto attempt = [&](bool floors_shapes) {
        try {
            // The programs for different values of an input share a request's states, so they must
            // all hold them alike.
            return lower_model(model, inputs, answers, inputs.empty(), floors_shapes);
        } catch (const UnevenCaches&) {
            return lower_model(model, inputs, answers, false, floors_shapes);
        }
    };
    Lowered lowered = attempt(false);
    // OpenVINO rounds a negative quotient down when it infers the extents that a model declares.
    if (any_of(lowered.refusals, [](const Refusal& r) { return r.kind == Refusal::Invalid; }))
        if (Lowered floored = attempt(true); floored.refusals.empty())
            return floored;
    return lowered;
}

} // namespace ov::nvidia_gpu
