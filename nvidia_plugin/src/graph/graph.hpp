// A model as immutable primitives. Equal nodes are made once, and ids are in topological order.
#pragma once

#include <deque>
#include <map>
#include <set>

#include "graph/primitives.hpp"

namespace ov::nvidia_gpu {

class Graph;
struct Node;

/// The one result of a node.
class Value {
public:
    Value(const Node* node = nullptr) : node_(node) {}
    const Node* operator->() const { return node_; }
    explicit operator bool() const { return node_; }
    bool operator==(Value other) const { return node_ == other.node_; }
    bool operator!=(Value other) const { return node_ != other.node_; }

    const Dims& dims() const;
    /// A negative axis counts from the end.
    const Expr& dim(int64_t axis) const { return dims().at(axis < 0 ? axis + rank() : axis); }
    size_t rank() const { return dims().size(); }
    Type type() const;
    Graph& graph() const;
    Value input(size_t k) const;
    template <class Op> const Op* as() const;
    bool is_map(const char* expression) const;

private:
    const Node* node_;
};

using Values = std::vector<Value>;

/// Positions in `Graph::layers`.
using Origins = std::set<size_t>;

struct Node {
    Primitive op;
    Values inputs;
    Type type;
    Dims dims;
    Graph* graph;
    size_t id;
    /// Known without any input of the model, so it can be computed when the model loads.
    bool constant;
    mutable Origins origins;
};

struct ById {
    bool operator()(Value a, Value b) const { return a->id < b->id; }
};
template <class T> using ValueMap = std::map<Value, T, ById>;
using ValueSet = std::set<Value, ById>;

/// An operation of the user's model.
struct Layer {
    std::string name;
    std::string type;
};

/// A condition on shapes that a layer puts on the model's inputs.
struct Requirement {
    Expr holds;
    /// Its `{}` stand for `values`.
    std::string message;
    std::vector<Expr> values;
    Origins origins;
};

class Graph {
public:
    Graph() = default;
    Graph(const Graph&) = delete;

    Value add(Primitive op, Values inputs, Type type, Dims dims);
    /// Throws now if the condition can never hold, and otherwise when shapes are bound.
    void require(const Expr& holds, std::string message, std::vector<Expr> values = {});
    /// Throws unless the requirement holds for these shapes.
    void check(const Requirement& requirement, Evaluator& evaluate) const;
    Expr new_extent() { return Expr::extent_symbol(symbol_count++); }

    /// The nodes that the outputs need, in order.
    Values live() const;
    ValueMap<Values> users() const;
    /// Rebuilds the live nodes in order. The rule gets each old node with its rebuilt inputs, and
    /// returns a replacement or nothing.
    void rewrite(const std::function<Value(Value old, const Values& inputs)>& rule);

    Values inputs;
    Values outputs;
    std::vector<Layer> layers;
    std::vector<Requirement> requirements;
    int symbol_count = 0;
    /// The layers that new nodes are credited to.
    Origins current_origins;
    /// The owners of the data of `Constant` nodes.
    std::vector<std::shared_ptr<const void>> host_data;

private:
    std::deque<Node> nodes_;
    std::unordered_multimap<size_t, const Node*> by_hash_;
    std::set<Expr> required_;
};

inline const Dims& Value::dims() const { return node_->dims; }
inline Type Value::type() const { return node_->type; }
inline Graph& Value::graph() const { return *node_->graph; }
inline Value Value::input(size_t k) const { return node_->inputs.at(k); }
template <class Op> const Op* Value::as() const { return std::get_if<Op>(&node_->op); }
inline bool Value::is_map(const char* expression) const {
    return as<Map>() && as<Map>()->expression == expression;
}

/// Whether a step of its own computes the node, from operands that lie in memory.
inline bool is_opaque(Value v) {
    return v.as<MatMul>() || v.as<Convolution>() || v.as<Attention>();
}

/// The node under a view, or the node itself.
inline Value base_of(Value v) { return v.as<View>() ? v.input(0) : v; }

/// Credits the layers of a node that is being merged away to the nodes made next.
inline void absorb(Value v) {
    v.graph().current_origins.insert(v->origins.begin(), v->origins.end());
}

} // namespace ov::nvidia_gpu
