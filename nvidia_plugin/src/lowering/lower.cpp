#include "lowering/lower.hpp"

#include <openvino/op/constant.hpp>
#include <openvino/op/util/op_types.hpp>

#include "lowering/table.hpp"

namespace ov::nvidia_gpu {
namespace {

bool is_device_type(Type type) {
    return type == element::boolean || (type.is_integral_number() && type.bitwidth() >= 8) ||
           (type.is_real() && type.bitwidth() >= 16);
}

class Lowerer {
public:
    Lowered run(const ov::Model& model) {
        // The parameters come first, so that their symbols do.
        for (const auto& parameter : model.get_parameters()) {
            graph_->inputs.push_back(placeholder(parameter->output(0)));
            values_[parameter->output(0)] = graph_->inputs.back();
        }
        for (const auto& node : model.get_ordered_ops())
            visit(node);
        if (refusals_.empty())
            for (const auto& result : model.get_results())
                graph_->outputs.push_back(value(result->input_value(0)));
        return {std::move(graph_), std::move(refusals_)};
    }

private:
    void visit(const std::shared_ptr<ov::Node>& node) {
        try {
            check_types(*node);
            if (ov::op::util::is_parameter(node) &&
                node->get_output_partial_shape(0).rank().is_dynamic())
                throw Unsupported("its rank is dynamic");
            if (!ov::op::util::is_parameter(node) && !ov::op::util::is_constant(node) &&
                !ov::op::util::is_output(node))
                lower_operation(*node);
        } catch (const std::exception& error) {
            refusals_.push_back({node.get(), error.what()});
        }
    }

    static void check_types(const ov::Node& node) {
        for (const auto& output : node.outputs())
            if (!is_device_type(output.get_element_type()))
                throw Unsupported("it gives the type " + output.get_element_type().get_type_name());
        for (const auto& input : node.inputs())
            if (!is_device_type(input.get_element_type()))
                throw Unsupported("it takes the type " + input.get_element_type().get_type_name());
    }

    void lower_operation(ov::Node& node) {
        const Row* row = find_row(node);
        if (!row)
            throw Unsupported("");
        Values inputs;
        for (const auto& source : node.input_values())
            inputs.push_back(value(source));
        // After a refused operation of unknown rank, only the table can be asked.
        if (contains(inputs, Value()))
            return;
        graph_->current_origins = {graph_->layers.size()};
        graph_->layers.push_back({node.get_friendly_name(), node.get_type_name()});
        const Values results = row->lowering(Op(node, inputs, *graph_, host_));
        for (const auto& output : node.outputs())
            values_[output] = with_declared_extents(results.at(output.get_index()), output);
    }

    /// OpenVINO may know an extent that is symbolic here. Where both know it, they must agree.
    Value with_declared_extents(Value v, const ov::Output<ov::Node>& output) {
        const ov::PartialShape& declared = output.get_partial_shape();
        OPENVINO_ASSERT(v.type() == output.get_element_type() &&
                        declared.rank().compatible(v.rank()));
        Dims dims = v.dims();
        for (size_t k = 0; declared.rank().is_static() && k < dims.size(); ++k)
            if (declared[k].is_static()) {
                dims[k] = declared[k].get_length();
                graph_->require(equal(v.dim(k), dims[k]), "an extent is {} where the model has {}",
                                {v.dim(k), dims[k]});
            }
        return view(v, dims, indices(dims));
    }

    Value value(const ov::Output<ov::Node>& source) {
        const auto [entry, is_new] = values_.try_emplace(source);
        if (is_new) {
            const auto constant =
                ov::as_type_ptr<ov::op::v0::Constant>(source.get_node_shared_ptr());
            entry->second = constant ? constant_value(constant) : placeholder(source);
        }
        return entry->second;
    }

    Value constant_value(const std::shared_ptr<ov::op::v0::Constant>& constant) {
        const Type type = constant->get_element_type();
        const Dims dims = to_dims(constant->get_shape());
        const void* data = constant->get_data_ptr();
        if (count(dims) == 0 || count(dims) == 1)
            return graph_->add(Literal{count(dims) == 1 ? read_element(data, type, 0) : 0}, {},
                               type, dims);
        graph_->host_data.push_back(constant);
        return graph_->add(Constant{data}, {}, type, dims);
    }

    /// A parameter, or the result of a refused operation.
    Value placeholder(const ov::Output<ov::Node>& output) {
        const ov::PartialShape& shape = output.get_partial_shape();
        if (shape.rank().is_dynamic())
            return {};
        Dims dims;
        for (const ov::Dimension& extent : shape)
            dims.push_back(extent.is_static() ? extent.get_length() : graph_->new_extent());
        return graph_->add(Input{placeholders_++}, {}, output.get_element_type(), dims);
    }

    std::unique_ptr<Graph> graph_ = std::make_unique<Graph>();
    HostValues host_;
    std::map<ov::Output<ov::Node>, Value> values_;
    std::vector<Refusal> refusals_;
    size_t placeholders_ = 0;
};

} // namespace

Lowered lower(const ov::Model& model) { return Lowerer().run(model); }

} // namespace ov::nvidia_gpu
