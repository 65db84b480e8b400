// A model as immutable primitives. Equal nodes are made once, and ids are in topological order.
#pragma once

#include <deque>
#include <map>
#include <set>

#include "ir/primitives.hpp"
#include "support/errors.hpp"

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
    bool is_map(Scalar op) const;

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
    /// It is f32 in memory whatever the precision, and so are the operands of such a product.
    mutable bool precise = false;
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
    /// Whether it has a matmul or convolution in a type that no library takes.
    bool has_plain_product = false;
    /// The model asks that it stay in f32.
    bool precise = false;
};

/// A condition on shapes that a layer puts on the model's inputs.
struct Requirement {
    Expr holds;
    /// Its `{}` stand for `values`.
    std::string message;
    std::vector<Expr> values;
    Origins origins;
};

/// A tensor that enters or leaves. The elements of a packed type are a flat value of bytes.
struct Terminal {
    Value value;
    Dims dims;
};

/// A symbol for one element of a segment's input.
struct InputElement {
    size_t input;
    size_t position;
    Expr symbol;
};

/// Runs bodies of its own on the operands of a `HostSync`.
struct ControlFlow {
    /// Operand 0 chooses the first body or the second, and either takes all the other operands.
    struct Branch {};
    /// The operands are the trip count, the first condition, then the carried, the sliced and the
    /// invariant tensors. A sliced one has the iteration as its first axis. The body takes the
    /// iteration's number and then those tensors. It gives the next condition, the carried tensors,
    /// and then tensors to stack on a new first axis. The results are the carried and the stacked.
    struct Loop {
        size_t carried;
        size_t sliced;
        bool has_condition;
    };
    std::variant<Branch, Loop> kind;
    std::vector<std::shared_ptr<Graph>> bodies;
    /// The operands that the host knows without asking the device.
    std::optional<Expr> condition = {}, trips = {};
};

/// A stretch of the graph whose shapes are all known when it starts.
struct Segment {
    /// The model's inputs, or what the previous segment's end gives: the results of its control
    /// flow, or without one, its operands.
    std::vector<Terminal> inputs;
    std::vector<InputElement> elements;
    std::vector<Requirement> requirements;
    /// The `HostSync`, or null in the last segment.
    Value end;
    std::optional<ControlFlow> flow;
};

/// A variable that is copied in and out. Its inputs, which follow the model's own, are its value
/// and a u8 that says whether it has none yet.
struct State {
    /// Its position among the model's variables.
    size_t variable;
    std::optional<size_t> output;
};

struct KvCacheLayout {
    size_t variable;
    Type type;
    size_t axis;
    /// With the capacity on that axis.
    Dims dims;
    Value append;
};

/// The variables that only ever grow along one axis, as a language model's keys and values do.
/// They are extended in place, and all have the same length.
struct KvCaches {
    std::vector<KvCacheLayout> list;
    Expr past;
    Expr added;
    Expr capacity;
    /// The input that reorders their batch before each inference.
    std::optional<size_t> order_input;
};

class Graph {
public:
    Graph() = default;
    Graph(const Graph&) = delete;

    Value add(Primitive op, Values inputs, Type type, Dims dims);
    /// Throws now if the condition can never hold, and otherwise when shapes are bound.
    void require(const Expr& holds, std::string message, std::vector<Expr> values = {});
    /// The message's `{}` stand for the first, or for both.
    void require_equal(const Expr& a, const Expr& b, std::string message) {
        require(equal(a, b), std::move(message), {a, b});
    }
    /// Throws unless the requirement holds for these shapes.
    void check(const Requirement& requirement, Evaluator& evaluate) const;
    Expr new_extent() { return Expr::extent_symbol(symbol_count++); }
    /// An input of the last segment. An extent in `dims` is a constant or a new symbol.
    Value add_input(Type type, const Dims& dims);
    /// Starts the next segment.
    void add_host_sync(const Values& operands, std::optional<ControlFlow> flow);

    /// The nodes that the outputs need, in order.
    Values live() const;
    ValueMap<Values> users() const;
    /// Rebuilds the live nodes in order. The rule gets each old node with its rebuilt inputs, and
    /// returns a replacement or nothing.
    void rewrite(const std::function<Value(Value old, const Values& inputs)>& rule);

    std::vector<Segment> segments{1};
    std::vector<Terminal> outputs;
    std::vector<State> states;
    KvCaches caches;
    /// Whether the first segment's last input is the number of inferences so far, as a u64.
    bool counts_inferences = false;
    bool is_body = false;
    /// The model's own ACTIVATIONS_SCALE_FACTOR.
    double activations_scale = 1;
    std::vector<Layer> layers;
    int symbol_count = 0;
    /// The layers that new nodes are credited to.
    Origins current_origins;
    /// The owners of the data of `Constant` nodes.
    std::vector<std::shared_ptr<const void>> host_data;

private:
    /// Where the graph itself refers to a value.
    std::vector<const Value*> roots() const;

    std::deque<Node> nodes_;
    std::unordered_multimap<size_t, const Node*> by_hash_;
    std::set<Expr> required_;
};

inline const Dims& Value::dims() const { return node_->dims; }
inline Type Value::type() const { return node_->type; }
inline Graph& Value::graph() const { return *node_->graph; }
inline Value Value::input(size_t k) const { return node_->inputs.at(k); }
template <class Op> const Op* Value::as() const { return std::get_if<Op>(&node_->op); }
inline bool Value::is_map(Scalar op) const { return as<Map>() && as<Map>()->op == op; }

/// Whether a step of its own computes the node, from operands that lie in memory.
inline bool is_opaque(Value v) {
    return v.as<MatMul>() || v.as<Convolution>() || v.as<Attention>() || v.as<Contraction>() ||
           v.as<Fusion>() || v.as<CustomCall>() || v.as<HostSync>();
}

/// Whether the value lies in memory that no step of its own fills.
inline bool is_given(Value v) { return v.as<Input>() || v.as<KvCache>() || v.as<ConcatBuffer>(); }

/// The nodes that must have been written before `v` is read.
inline Values writers_of(Value v) { return is_given(v) ? join({v}, v->inputs) : Values{v}; }

/// The product of a `Fusion`, or the node itself.
inline Value anchor_of(Value v) { return v.as<Fusion>() ? v.input(0) : v; }

inline std::optional<BufferSlice> slice_of(const Primitive& op) {
    if (const auto* fusion = std::get_if<Fusion>(&op))
        return fusion->place;
    return std::holds_alternative<Store>(op) ? std::get<Store>(op).place : std::nullopt;
}

/// The same operation on other inputs.
Value with_inputs(Value v, const Values& inputs);

/// Every number in the node: its extents and those of its primitive.
std::vector<Expr> expressions_of(Value v);

/// Of its primitive, type and extents, and not of its inputs.
size_t hash_of(Value v);

/// The node under a view, or the node itself.
inline Value base_of(Value v) { return v.as<View>() ? v.input(0) : v; }

inline bool is_marked_by_model(Value v) {
    return any_of(v->origins, [&](size_t layer) { return v.graph().layers[layer].precise; });
}

/// Credits the layers of a node that is being merged away to the nodes made next.
inline void absorb(Value v) {
    v.graph().current_origins.insert(v->origins.begin(), v->origins.end());
}

} // namespace ov::nvidia_gpu
