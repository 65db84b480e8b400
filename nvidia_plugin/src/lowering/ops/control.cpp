// Branches and loops. One whose course is known here is inlined, and any other runs its bodies as
// graphs of their own.
#include <openvino/op/if.hpp>
#include <openvino/op/loop.hpp>
#include <openvino/op/tensor_iterator.hpp>

#include "lowering/lowerer.hpp"
#include "lowering/table.hpp"

namespace ov::nvidia_gpu {
namespace {

using Holder = ov::op::util::MultiSubGraphOp;

/// A body's own input for an outer value. It keeps the extents that are constant.
Value body_input(Lowerer& inner, Value outer, const Dims& dims) {
    const auto own = [&](const Expr& e) { return e.is_constant() ? e : inner.graph->new_extent(); };
    return inner.graph->add_input(outer.type(), each(dims, own));
}

/// Constants go into the body itself, where they can be axes or weights.
Value constant_or(Lowerer& inner, const Op& op, size_t position, Value otherwise) {
    const auto node =
        ov::as_type_ptr<ov::op::v0::Constant>(op.node.get_input_node_shared_ptr(position));
    return node ? inner.constant(node->get_element_type(), to_dims(node->get_shape()),
                                 node->get_data_ptr(), node)
                : otherwise;
}

/// A body can only be given more constants by fixing the shapes of what it takes.
Values lower_apart(Lowerer& inner, const Op& op, const ov::Model& body, const Values& arguments) {
    inner.floors_shapes = op.lowerer.floors_shapes;
    try {
        return inner.lower_body(body, arguments);
    } catch (const NeedsValue&) {
        for (Value input : op.inputs)
            for (const Expr& extent : input.dims())
                op.fixed(extent);
        throw Unsupported("the axes or ranks in its body depend on computed data");
    }
}

/// The extents on which the alternatives agree, and new symbols for the others.
Value control_result(Graph& graph, Type type, const Dims& a, const Dims& b) {
    Dims dims;
    for (size_t k = 0; k < a.size(); ++k)
        dims.push_back(a[k].is_constant() && a[k] == b[k] ? a[k] : graph.new_extent());
    return graph.add_input(type, dims);
}

Values branch_arguments(const Holder& node, size_t branch, const Values& inputs) {
    Values arguments(node.get_function(branch)->get_parameters().size());
    for (const auto& input : node.get_input_descriptions(branch))
        arguments[input->m_body_parameter_index] = inputs[input->m_input_index];
    return arguments;
}

Values branch_results(const Holder& node, size_t branch, const Values& given) {
    Values results(node.get_output_size());
    for (const auto& output : node.get_output_descriptions(branch))
        results[output->m_output_index] = given[output->m_body_value_index];
    return results;
}

Values branch(const Op& op) {
    const auto& node = static_cast<const Holder&>(op.node);
    const auto inlined = [&](bool condition) {
        const size_t taken = condition ? 0 : 1;
        return branch_results(node, taken,
                              op.lowerer.lower_body(*node.get_function(taken),
                                                    branch_arguments(node, taken, op.inputs)));
    };
    if (const auto known = op.host.uniform(op[0]))
        return inlined(*known != 0);

    ControlFlow flow{ControlFlow::Branch{}, {}};
    Values results[2];
    for (size_t k : {0, 1}) {
        Lowerer inner;
        Values inputs{Value()};
        for (size_t j = 1; j < op.inputs.size(); ++j)
            inputs.push_back(constant_or(inner, op, j, body_input(inner, op[j], op[j].dims())));
        results[k] = branch_results(
            node, k,
            lower_apart(inner, op, *node.get_function(k), branch_arguments(node, k, inputs)));
        for (Value result : results[k])
            inner.graph->outputs.push_back({result, result.dims()});
        flow.bodies.push_back(inner.graph);
    }
    for (size_t k = 0; k < results[0].size(); ++k)
        if (results[0][k].rank() != results[1][k].rank())
            return inlined(op.constants(0).at(0) != 0);
    flow.condition = op.lowerer.known_at_binding(op[0]);
    op.graph.add_host_sync(op.inputs, flow);
    Values outputs;
    for (size_t k = 0; k < results[0].size(); ++k)
        outputs.push_back(control_result(op.graph, results[0][k].type(), results[0][k].dims(),
                                         results[1][k].dims()));
    return outputs;
}

/// A Loop or a TensorIterator.
class Iteration {
public:
    explicit Iteration(const Op& op)
        : op_(op), node_(static_cast<const Holder&>(op.node)), body_(*node_.get_function(0)) {
        const auto* loop = ov::as_type<const ov::op::v5::Loop>(&op.node);
        trips_ =
            loop ? convert(reshape(op[0], {}), element::i64) : literal(op.graph, element::i64, -1);
        condition_ = loop ? reshape(op[1], {}) : literal(op.graph, element::boolean, 1);
        if (loop) {
            counter_ = loop->get_special_body_ports().current_iteration_input_idx;
            next_condition_ = loop->get_special_body_ports().body_condition_output_idx;
        }
        for (const auto& input : node_.get_input_descriptions(0))
            add_input(*input);
        for (const auto& output : node_.get_output_descriptions(0))
            add_output(*output);
    }

    Values lower() {
        // A body is lowered again for as long as a carried tensor's extent turns out to change.
        std::shared_ptr<Graph> body;
        while (!body)
            body = try_body();
        Values operands{trips_, condition_};
        for (const auto* group : {&carried_, &sliced_, &invariant_})
            for (const Operand& operand : *group)
                operands.push_back(operand.value);
        const bool has_condition = HostValues().uniform(body->outputs[0].value) != 1;
        op_.graph.add_host_sync(operands,
                                {{ControlFlow::Loop{carried_.size(), sliced_.size(), has_condition},
                                  {body},
                                  op_.lowerer.known_at_binding(condition_),
                                  op_.lowerer.known_at_binding(trips_)}});
        Values results;
        for (size_t k = 1; k < body->outputs.size(); ++k) {
            const Value given = body->outputs[k].value;
            const Dims dims = k <= carried_.size() ? carried_[k - 1].dims
                                                   : join({op_.graph.new_extent()}, given.dims());
            results.push_back(control_result(op_.graph, given.type(), dims, dims));
        }
        Values outputs(node_.get_output_size());
        for (const Output& output : outputs_)
            outputs[output.position] = output.finish(results);
        return outputs;
    }

private:
    struct Operand {
        Value value;
        /// As the body sees it.
        Dims dims;
        size_t parameter;
        size_t input;
        /// For a carried tensor, the body's result that replaces it.
        size_t result = 0;
    };

    struct Output {
        size_t position;
        std::function<Value(const Values&)> finish;
    };

    void add_input(const Holder::InputDescription& input) {
        const Value x = op_[input.m_input_index];
        Operand operand{x, x.dims(), input.m_body_parameter_index, input.m_input_index};
        if (const auto* merged = ov::as_type<const Holder::MergedInputDescription>(&input)) {
            operand.result = merged->m_body_value_index;
            carried_.push_back(operand);
        } else if (const auto* cut = ov::as_type<const Holder::SliceInputDescription>(&input)) {
            operand.value = stacked_slices(x, *cut);
            operand.dims = part(operand.value.dims(), 1);
            sliced_.push_back(operand);
        } else {
            invariant_.push_back(operand);
        }
    }

    /// The slices on a new first axis. The start and the end are both included.
    static Value stacked_slices(Value x, const Holder::SliceInputDescription& cut) {
        const size_t axis = normal_axis(cut.m_axis, x.rank());
        const Expr& extent = x.dim(axis);
        const auto position = [&](int64_t given) {
            return given < 0 ? extent + given : min(given, extent - 1);
        };
        const Expr start = position(cut.m_start), end = position(cut.m_end);
        const bool forward = cut.m_stride > 0;
        const Expr span = (forward ? end - start : start - end) + 1;
        Dims dims = join({max(span - cut.m_part_size + std::abs(cut.m_stride), 0) /
                          std::abs(cut.m_stride) * at_least(extent, 1)},
                         x.dims());
        x.graph().require(max(within(start, extent) * within(end, extent), equal(extent, 0)),
                          "the slices from {} to {} leave an extent of {}", {start, end, extent});
        dims[axis + 1] = cut.m_part_size;
        const Coordinates own = indices(dims);
        Coordinates at = part(own, 1);
        at[axis] = at[axis] + start + own[0] * cut.m_stride - (forward ? 0 : cut.m_part_size - 1);
        return view(x, dims, at);
    }

    void add_output(const Holder::OutputDescription& output) {
        const auto* joined = ov::as_type<const Holder::ConcatOutputDescription>(&output);
        const auto* single = ov::as_type<const Holder::BodyOutputDescription>(&output);
        const int64_t iteration = single ? single->m_iteration : -1;
        for (size_t k = 0; single && iteration == -1 && k < carried_.size(); ++k)
            if (carried_[k].result == output.m_body_value_index)
                return outputs_.push_back(
                    {output.m_output_index, [k](auto& all) { return all[k]; }});
        const size_t k = carried_.size() + stacked_.size();
        stacked_.push_back(output.m_body_value_index);
        outputs_.push_back({output.m_output_index, [=](const Values& all) {
                                return joined ? concatenated(all[k], *joined)
                                              : one_of(all[k], iteration);
                            }});
    }

    static Value concatenated(Value stack, const Holder::ConcatOutputDescription& how) {
        if (how.m_stride < 0)
            stack = slice(stack, 0, stack.dim(0) - 1, stack.dim(0), -1);
        if (stack.rank() == 1)
            return stack;
        Dims dims = part(stack.dims(), 1);
        const size_t axis = normal_axis(how.m_axis, dims.size());
        dims[axis] = dims[axis] * stack.dim(0);
        return reshape(move_axis(stack, 0, axis), dims);
    }

    /// Zeros where that iteration never ran.
    static Value one_of(Value stack, int64_t iteration) {
        const Dims dims = part(stack.dims(), 1);
        return gather(stack, dims, join({0}, indices(dims)), {0},
                      {literal(stack.graph(), element::i64, iteration)});
    }

    std::shared_ptr<Graph> try_body() {
        Lowerer inner;
        Values arguments(body_.get_parameters().size());
        const Value number = inner.graph->add_input(element::i64, {});
        for (const auto* group : {&carried_, &sliced_, &invariant_})
            for (const Operand& operand : *group) {
                const Value input = body_input(inner, operand.value, operand.dims);
                arguments[operand.parameter] =
                    group == &invariant_ ? constant_or(inner, op_, operand.input, input) : input;
            }
        if (counter_ >= 0) {
            const auto& parameter = *body_.get_parameters()[counter_];
            const auto rank = parameter.get_partial_shape().rank();
            arguments[counter_] = reshape(convert(number, parameter.get_element_type()),
                                          Dims(rank.is_static() ? rank.get_length() : 0, 1));
        }
        const Values given = lower_apart(inner, op_, body_, arguments);

        Values results{next_condition_ >= 0 ? reshape(given[next_condition_], {})
                                            : literal(*inner.graph, element::boolean, 1)};
        bool settled = true;
        for (Operand& operand : carried_) {
            Value next = given[operand.result];
            if (next.rank() != operand.dims.size()) {
                // Exporters carry a single number with either rank.
                if (count(next.dims()) != 1 || count(operand.dims) != 1)
                    throw Unsupported("a tensor changes its rank between iterations");
                next = reshape(next, operand.dims);
            }
            for (size_t k = 0; k < next.rank(); ++k)
                if (operand.dims[k].is_constant() && operand.dims[k] != next.dim(k)) {
                    operand.dims[k] = op_.graph.new_extent();
                    settled = false;
                }
            results.push_back(next);
        }
        for (Value result : join(results, pick(given, stacked_)))
            inner.graph->outputs.push_back({result, result.dims()});
        return settled ? inner.graph : nullptr;
    }

    const Op& op_;
    const Holder& node_;
    const ov::Model& body_;
    Value trips_, condition_;
    int64_t counter_ = -1, next_condition_ = -1;
    std::vector<Operand> carried_, sliced_, invariant_;
    /// The body's results that are kept from every iteration.
    std::vector<size_t> stacked_;
    std::vector<Output> outputs_;
};

Values iterate(const Op& op) { return Iteration(op).lower(); }

constexpr auto loop_limits = "Carried tensors keep their rank, and concatenated ones their shape.";

const RowGroup rows({
    {"If", {8}, branch},
    {"Loop", {5}, iterate, loop_limits},
    {"TensorIterator", {1}, iterate, loop_limits},
});

} // namespace
} // namespace ov::nvidia_gpu
