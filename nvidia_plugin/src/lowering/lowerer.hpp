// Builds one graph, from a model or from the body of a branch or a loop.
#pragma once

#include "ir/host_values.hpp"
#include "lowering/lower.hpp"

namespace ov::nvidia_gpu {

/// `check_limits` for a tensor that `node` makes.
void check_limits(const ov::Node& node, ov::element::Type type, const ov::PartialShape& shape);

/// Bounds the expressions for extents and coordinates, which are walked recursively.
class ExpressionLimits {
public:
    /// To be called for each node in order, so that no expression gets far past a limit.
    void check(const ov::Node& node, Value result);

private:
    size_t depth(const std::vector<Expr>& list);

    std::unordered_map<AtomPtr, size_t> known_;
};

class Variables;

class Lowerer {
public:
    /// Adds the model's operations, with these values for its parameters, and gives its results.
    /// A value is null where it cannot be known.
    Values lower(const ov::Model& model, const Values& arguments);
    /// The same for a body, whose first refusal is thrown, to become that of the operation which
    /// holds it.
    Values lower_body(const ov::Model& body, const Values& arguments);

    /// A new input of the graph, in OpenVINO's type.
    Value input(Type type, const Dims& dims);
    Value constant(Type type, const Dims& dims, const void* data,
                   std::shared_ptr<const void> owner);
    /// The declared extents, with a new symbol for each dynamic one.
    Dims fresh_dims(const ov::PartialShape& shape);
    std::vector<Expr> symbolic(Value v);
    /// The one element of `v`, if it follows from shapes and from small inputs of whole numbers.
    std::optional<Expr> known_at_binding(Value v);
    Value inference_count();

    const std::shared_ptr<Graph> graph = std::make_shared<Graph>();
    HostValues host;
    /// Whether quotients in shape arithmetic round down.
    bool floors_shapes = false;
    Answers answers;
    /// Null in a body.
    Variables* variables = nullptr;
    /// How many of the first segment's inputs are the model's own. None in a body.
    size_t parameters = 0;
    std::vector<Refusal> refusals;
    /// What had to be constant and was not, by the operation that needed it.
    std::vector<std::pair<const ov::Node*, Expr>> unknowns;

private:
    using Known = std::map<ov::Output<ov::Node>, Value>;

    void lower_operation(ov::Node& node, Known& known);
    Value value(const ov::Output<ov::Node>& source, Known& known);
    Value with_declared_extents(Value v, const ov::Output<ov::Node>& output);

    bool doubts_declared_extents_ = false;
    HostValues host_with_inputs_{true};
    ValueMap<std::vector<Expr>> measured_;
};

} // namespace ov::nvidia_gpu
