#include "lowering/lowerer.hpp"

#include <openvino/op/constant.hpp>
#include <openvino/op/util/multi_subgraph_base.hpp>
#include <openvino/op/util/op_types.hpp>

#include "lowering/table.hpp"
#include "lowering/types.hpp"
#include "lowering/variables.hpp"

namespace ov::nvidia_gpu {
namespace {

bool is_operation(const ov::Node* node) {
    return !ov::op::util::is_parameter(node) && !ov::op::util::is_constant(node) &&
           !ov::op::util::is_output(node);
}

/// An empty constant without a type stands for an input that is not given.
bool is_absent(const ov::Node& node) {
    return ov::op::util::is_constant(&node) && node.get_output_element_type(0).is_dynamic();
}

/// OpenVINO has had three names for this mark, and adds a version to each.
bool asks_for_f32(const ov::Node& node) {
    return any_of(node.get_rt_info(), [](const auto& entry) {
        const std::string name = entry.first.substr(0, entry.first.rfind("_0"));
        return name == "precise" || name == "disable_fp16_compression" ||
               name == "DisablePrecisionConversion";
    });
}

std::string in_body(const ov::Node& node, const std::string& reason) {
    return std::string("its body has ") + node.get_type_name() + " '" + node.get_friendly_name() +
           "'" + (reason.empty() ? "" : ": " + reason);
}

/// What can be told without shapes: the types, and that the table has a row.
void check_kind(const ov::Node& node) {
    if (is_absent(node))
        return;
    if (is_operation(&node) && !find_row(type_of(node)))
        throw Unsupported("");
    for (const auto& output : node.outputs())
        value_type(output.get_element_type());
    for (const auto& input : node.inputs())
        if (!is_absent(*input.get_source_output().get_node()))
            value_type(input.get_element_type());
    if (const auto* holder = ov::as_type<const ov::op::util::MultiSubGraphOp>(&node))
        for (const auto& body : holder->get_functions())
            for (const auto& inner : body->get_ops())
                try {
                    check_kind(*inner);
                } catch (const Unsupported& error) {
                    throw Unsupported(in_body(*inner, error.what()));
                }
}

} // namespace

Values Lowerer::lower(const ov::Model& model, const Values& arguments) {
    Known known;
    for (size_t k = 0; k < arguments.size(); ++k)
        known[model.get_parameters().at(k)->output(0)] = arguments[k];
    ExpressionLimits limits;
    for (const auto& node : model.get_ordered_ops()) {
        try {
            check_kind(*node);
            if (is_operation(node.get()))
                lower_operation(*node, known);
        } catch (const NeedsValue& need) {
            unknowns.emplace_back(node.get(), need.value);
        } catch (const Unsupported& error) {
            refusals.push_back({node.get(), error.what()});
        } catch (const InvalidModel& error) {
            refusals.push_back({node.get(), error.what(), Refusal::Invalid});
        } catch (const Refusal& in_body) {
            refusals.push_back({node.get(), in_body.reason, in_body.kind});
        } catch (const std::bad_alloc&) {
            throw;
        } catch (const std::exception& error) {
            refusals.push_back({node.get(), own_fault(error), Refusal::OwnFault});
        }
        for (const auto& output : node->outputs())
            if (const auto made = known.find(output); made != known.end() && made->second)
                limits.check(*node, made->second);
    }
    return each(model.get_results(), [&](const auto& result) {
        return refusals.empty() ? value(result->input_value(0), known) : Value();
    });
}

Values Lowerer::lower_body(const ov::Model& body, const Values& arguments) {
    const Origins holder = graph->current_origins;
    auto earlier_refusals = std::exchange(refusals, {});
    auto earlier_unknowns = std::exchange(unknowns, {});
    const Values results = lower(body, arguments);
    const auto refused = std::exchange(refusals, std::move(earlier_refusals));
    const auto unknown = std::exchange(unknowns, std::move(earlier_unknowns));
    graph->current_origins = holder;
    if (!refused.empty())
        throw Refusal{nullptr, in_body(*refused[0].node, refused[0].reason), refused[0].kind};
    if (!unknown.empty())
        throw NeedsValue{unknown[0].second};
    return results;
}

void Lowerer::lower_operation(ov::Node& node, Known& known) {
    const Values inputs = each(node.input_values(), [&](auto& from) { return value(from, known); });
    if (contains(inputs, Value())) {
        for (const auto& output : node.outputs())
            known[output] = {};
        return;
    }
    graph->current_origins = {graph->layers.size()};
    graph->layers.push_back(
        {node.get_friendly_name(), type_of(node).name, false, asks_for_f32(node)});
    const Op op(node, inputs, *this);
    const Value cached = variables ? variables->update_cache(op) : Value();
    const Values results = cached ? Values{cached} : find_row(type_of(node))->lowering(op);
    for (const auto& output : node.outputs())
        known[output] = with_declared_extents(results.at(output.get_index()), output);
}

/// OpenVINO may know an extent that is symbolic here. Where both know it, they must agree.
Value Lowerer::with_declared_extents(Value v, const ov::Output<ov::Node>& output) {
    const ov::PartialShape& declared = output.get_partial_shape();
    OPENVINO_ASSERT(v.type() == value_type(output.get_element_type()) &&
                    declared.rank().compatible(v.rank()));
    Dims dims = v.dims();
    const std::string operation = output.get_node()->get_type_name();
    for (size_t k = 0; declared.rank().is_static() && k < dims.size(); ++k)
        if (declared[k].is_static()) {
            // OpenVINO slices only the two ends of a dynamic extent's range.
            if (!dims[k].is_constant() && (operation == "Slice" || operation == "StridedSlice") &&
                declared[k].get_length() <= 1)
                doubts_declared_extents_ = true;
            if (doubts_declared_extents_ && !dims[k].is_constant())
                continue;
            dims[k] = declared[k].get_length();
            graph->require_equal(v.dim(k), dims[k], "an extent is {} where the model has {}");
        }
    return view(v, dims, indices(dims));
}

Value Lowerer::value(const ov::Output<ov::Node>& source, Known& known) {
    const auto [entry, is_new] = known.try_emplace(source);
    if (!is_new)
        return entry->second;
    const Type type = is_absent(*source.get_node()) ? element::f32 : source.get_element_type();
    if (const auto node = ov::as_type_ptr<ov::op::v0::Constant>(source.get_node_shared_ptr()))
        entry->second = constant(type, to_dims(node->get_shape()), node->get_data_ptr(), node);
    else if (unknowns.empty() && source.get_partial_shape().rank().is_static())
        // The result of a refused operation, so that those after it can still be judged.
        entry->second = input(type, fresh_dims(source.get_partial_shape()));
    return entry->second;
}

Value Lowerer::input(Type type, const Dims& dims) {
    const auto [stored_type, stored_dims] = memory_form(type, dims);
    const Value stored = graph->add_input(stored_type, stored_dims);
    graph->segments.back().inputs.back().dims = dims;
    return decode(stored, type, dims);
}

Value Lowerer::constant(Type type, const Dims& dims, const void* data,
                        std::shared_ptr<const void> owner) {
    const auto [stored_type, stored_dims] = memory_form(type, dims);
    const Expr total = count(stored_dims);
    Primitive op = Constant{data};
    if (total == 0 || total == 1)
        op = Literal{total == 1 ? read_element(data, stored_type, 0) : 0};
    else
        graph->host_data.push_back(std::move(owner));
    return decode(graph->add(op, {}, stored_type, stored_dims), type, dims);
}

Dims Lowerer::fresh_dims(const ov::PartialShape& shape) {
    return each(shape, [&](const ov::Dimension& extent) {
        return extent.is_static() ? extent.get_length() : graph->new_extent();
    });
}

std::vector<Expr> Lowerer::symbolic(Value v) {
    if (const auto known = host_with_inputs_.elements(v))
        return *known;
    const Expr total = count(v.dims());
    if (!total.is_constant())
        throw NeedsValue{total};
    const auto [entry, is_new] = measured_.try_emplace(v);
    if (is_new) {
        graph->add_host_sync({v}, std::nullopt);
        const Value read = graph->add_input(v.type(), v.dims());
        for (int64_t k = 0; k < total.constant_term(); ++k)
            entry->second.push_back(input_element(read, k));
    }
    return entry->second;
}

std::optional<Expr> Lowerer::known_at_binding(Value v) {
    const Coordinates first(v.rank());
    if (const auto known = host.element(v, first))
        return known;
    // Each value of an input gets a binding of its own, and a body's inputs are on the device.
    ValueSet seen;
    for (Values pending{v}; !pending.empty();) {
        const Value next = pending.back();
        pending.pop_back();
        if (const auto* input = next.as<Input>();
            input &&
            (input->segment != 0 || next.type().is_real() || input->position >= parameters))
            return std::nullopt;
        if (seen.insert(next).second)
            pending = join(std::move(pending), next->inputs);
    }
    return host_with_inputs_.element(v, first);
}

Value Lowerer::inference_count() {
    std::vector<Terminal>& ports = graph->segments[0].inputs;
    if (!std::exchange(graph->counts_inferences, true))
        ports.push_back({graph->add(Input{0, ports.size()}, {}, element::u64, {}), {}});
    return ports.back().value;
}

} // namespace ov::nvidia_gpu
