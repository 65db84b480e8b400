// Bounds on a model, far above what real ones need.
#include "lowering/lowerer.hpp"

#include <openvino/op/util/multi_subgraph_base.hpp>

namespace ov::nvidia_gpu {
namespace {

constexpr size_t most_axes = 32;
constexpr size_t most_nodes = 200'000;
constexpr size_t most_nesting = 8;
constexpr size_t deepest_expression = 500;

template <class... Parts> [[noreturn]] void refuse(const ov::Node& node, const Parts&... parts) {
    OPENVINO_THROW(node.get_type_name(), " '", node.get_friendly_name(), "' ", parts..., ".");
}

/// `nodes` counts those met so far.
void check_body(const ov::Model& model, size_t nesting, size_t& nodes) {
    const auto ordered = model.get_ordered_ops();
    if ((nodes += ordered.size()) > most_nodes)
        OPENVINO_THROW("The model has ", nodes, " nodes or more, and the limit is ", most_nodes,
                       ".");
    for (const auto& node : ordered) {
        for (const auto& output : node->outputs())
            check_limits(*node, output.get_element_type(), output.get_partial_shape());
        const auto holder = ov::as_type_ptr<ov::op::util::MultiSubGraphOp>(node);
        if (!holder)
            continue;
        if (nesting == most_nesting)
            refuse(*node, "nests control flow deeper than the limit of ", most_nesting, " levels");
        for (const auto& body : holder->get_functions())
            check_body(*body, nesting + 1, nodes);
    }
}

} // namespace

void check_limits(const ov::Model& model) {
    size_t nodes = 0;
    check_body(model, 0, nodes);
}

void check_limits(const ov::Node& node, ov::element::Type type, const ov::PartialShape& shape) {
    if (shape.rank().is_dynamic())
        return;
    if (shape.size() > most_axes)
        refuse(node, "has a tensor of rank ", shape.size(), ", and the limit is ", most_axes);
    // An empty axis does not excuse the others, whose product is still computed as a stride.
    double bytes = std::max<size_t>(type.size(), 1);
    for (const ov::Dimension& extent : shape)
        bytes *= std::max<int64_t>(extent.get_min_length(), 1);
    if (bytes > largest_extent)
        refuse(node, "has a tensor of the shape ", shape, ", and the limit is 2^",
               std::ilogb(largest_extent), " bytes");
}

void ExpressionLimits::check(const ov::Node& node, Value result) {
    const auto* view = result.as<View>();
    if (depth(view ? join(result.dims(), view->at) : result.dims()) > deepest_expression)
        refuse(node, "has a dynamic extent that is computed in more steps than the limit of ",
               deepest_expression, ". Give the model's inputs static shapes");
}

size_t ExpressionLimits::depth(const std::vector<Expr>& list) {
    size_t deepest = 0;
    for (const Expr& e : list)
        for (const Term& term : e.terms())
            for (const AtomPtr& atom : term.factors) {
                if (!known_.count(atom))
                    known_.emplace(atom, depth(atom->args) + 1);
                deepest = std::max(deepest, known_[atom]);
            }
    return deepest;
}

} // namespace ov::nvidia_gpu
