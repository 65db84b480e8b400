#include "lowering/variables.hpp"

#include <openvino/op/concat.hpp>
#include <openvino/op/constant.hpp>
#include <openvino/op/gather.hpp>
#include <openvino/op/util/assign_base.hpp>
#include <openvino/op/util/read_value_base.hpp>

#include "lowering/lowerer.hpp"
#include "lowering/table.hpp"

namespace ov::nvidia_gpu {
namespace {

std::string variable_id(const ov::Node& node) {
    return dynamic_cast<const ov::op::util::VariableExtension&>(node).get_variable_id();
}

/// The users that read the elements, and not just the shape.
ov::NodeVector readers(const ov::Node& node) {
    return those(node.get_users(),
                 [](auto& user) { return user->get_type_name() != std::string("ShapeOf"); });
}

Variables& variables_of(const Op& op) {
    if (!op.lowerer.variables)
        throw Unsupported("it is in the body of a branch or a loop");
    return *op.lowerer.variables;
}

const RowGroup rows({
    {"Assign", {3, 6}, [](const Op& op) { return variables_of(op).assign(op); }},
    {"ReadValue",
     {3, 6},
     [](const Op& op) { return variables_of(op).read(op); },
     "The rank is static. Not in the body of an If or a Loop."},
});

} // namespace

Variables::Variables(const ov::Model& model, Lowerer& lowerer, bool find_caches)
    : graph_(*lowerer.graph), input_symbols_(graph_.symbol_count) {
    std::map<std::string, const ov::Node*> reads;
    for (const auto& node : model.get_ops())
        if (ov::is_type<ov::op::util::ReadValueBase>(node))
            reads[variable_id(*node)] = node.get();
    KvCaches& caches = graph_.caches;
    for (const auto& declared : model.get_variables()) {
        const size_t position = variables_.size();
        const ov::Node* read = reads[declared->get_info().variable_id];
        Variable& variable = variables_[declared->get_info().variable_id];
        if (!read || read->get_output_partial_shape(0).rank().is_dynamic())
            continue;
        const Type type = read->get_output_element_type(0);
        variable.cache = find_caches ? match_cache(model, *read) : std::nullopt;
        if (variable.cache && !caches.list.empty() &&
            variable.cache->order_input != caches.order_input)
            variable.cache.reset();
        if (variable.cache) {
            if (caches.list.empty()) {
                caches.past = graph_.new_extent();
                caches.capacity = graph_.new_extent();
                caches.order_input = variable.cache->order_input;
            }
            variable.slot = caches.list.size();
            caches.list.push_back({position, type, variable.cache->axis, {}, {}});
        } else {
            variable.slot = graph_.states.size();
            variable.stored =
                graph_.add_input(type, lowerer.fresh_dims(read->get_output_partial_shape(0)));
            variable.is_fresh = at_least(input_element(graph_.add_input(element::u8, {}), 0), 1);
            graph_.states.push_back({position, std::nullopt});
        }
    }
}

std::optional<Variables::CachePattern> Variables::match_cache(const ov::Model& model,
                                                              const ov::Node& read) {
    CachePattern pattern;
    const ov::Node* past = &read;
    const auto* gather = read.get_users().size() == 1
                             ? ov::as_type<ov::op::util::GatherBase>(read.get_users()[0].get())
                             : nullptr;
    if (gather) {
        const auto order =
            ov::as_type_ptr<ov::op::v0::Parameter>(gather->get_input_node_shared_ptr(1));
        if (!order || order->get_partial_shape().rank() != 1 || gather->get_batch_dims() != 0 ||
            !ov::is_type<ov::op::v0::Constant>(gather->get_input_node_ptr(2)) ||
            gather->get_axis() != 0)
            return std::nullopt;
        pattern.order_input = model.get_parameter_index(order);
        pattern.reorder = past = gather;
    }
    const ov::NodeVector users = readers(*past);
    const auto* concat =
        users.size() == 1 ? ov::as_type<ov::op::v0::Concat>(users[0].get()) : nullptr;
    if (!concat || concat->get_input_size() != 2 || concat->get_input_node_ptr(0) != past ||
        read.get_input_size() == 0 || !read.get_output_element_type(0).is_real())
        return std::nullopt;
    const ov::PartialShape &shape = read.get_output_partial_shape(0),
                           &initial = read.get_input_partial_shape(0);
    pattern.concat = concat;
    pattern.axis = normal_axis(concat->get_axis(), shape.size());
    const bool assigned = any_of(concat->get_users(), [&](const auto& user) {
        return ov::is_type<ov::op::util::AssignBase>(user) &&
               variable_id(*user) == variable_id(read);
    });
    const bool starts_empty = initial.rank() == shape.rank() && initial[pattern.axis] == 0;
    if (!assigned || !starts_empty || shape[pattern.axis].is_static() ||
        (gather && pattern.axis == 0))
        return std::nullopt;
    return pattern;
}

Variables::Variable& Variables::find(const Op& op) { return variables_.at(variable_id(op.node)); }

Value Variables::read(const Op& op) {
    const Variable& variable = find(op);
    if (variable.cache)
        return read_cache(op, variable);
    const Value stored = variable.stored;
    if (!stored)
        throw Unsupported("its rank is dynamic");
    // Without an initial value a state starts as zeros, and as empty where it is dynamic.
    const Value initial = op.has(0) ? op[0] : broadcast(literal_like(stored, 0), stored.dims());
    Dims dims = stored.dims();
    for (size_t k = 0; k < dims.size(); ++k) {
        const Expr chosen = choose(variable.is_fresh, initial.dim(k), dims[k]);
        if (dims[k].is_constant())
            graph_.require(equal(chosen, dims[k]), "the initial value has an extent of {} for {}",
                           {initial.dim(k), dims[k]});
        else
            dims[k] = clamp(chosen, 0, int64_t(largest_extent));
    }
    return graph_.add(Piecewise{{variable.is_fresh}, {indices(dims), indices(dims)}},
                      {initial, stored}, stored.type(), dims);
}

/// The runtime has applied the Gather before the graph runs, so this is its result already.
Value Variables::read_cache(const Op& op, const Variable& variable) {
    KvCaches& caches = graph_.caches;
    KvCacheLayout& layout = caches.list[variable.slot];
    layout.dims = op[0].dims();
    if (caches.order_input)
        layout.dims[0] = graph_.segments[0].inputs[*caches.order_input].dims[0];
    layout.dims[layout.axis] = caches.capacity;
    const Value memory = graph_.add(KvCache{variable.slot}, {}, layout.type, layout.dims);
    return slice(memory, layout.axis, 0, caches.past);
}

Value Variables::update_cache(const Op& op) {
    for (const auto& [id, variable] : variables_) {
        if (variable.cache && variable.cache->reorder == &op.node)
            return op[0];
        if (variable.cache && variable.cache->concat == &op.node)
            return append(op, variable);
    }
    return {};
}

Value Variables::append(const Op& op, const Variable& variable) {
    KvCaches& caches = graph_.caches;
    KvCacheLayout& layout = caches.list[variable.slot];
    const Value entries = op[1];
    const Expr& added = entries.dim(layout.axis);
    // The runtime makes room before the graph runs, when it knows only the inputs' shapes.
    std::set<int> symbols;
    for (size_t k = 0; k < layout.dims.size(); ++k) {
        (k == layout.axis ? added : layout.dims[k]).collect_symbols(symbols);
        if (k != layout.axis)
            graph_.require_equal(layout.dims[k], entries.dim(k),
                                 "extents {} and {} cannot be concatenated");
    }
    if (!symbols.empty() && *symbols.rbegin() >= input_symbols_)
        throw UnevenCaches{};

    // Extents that broadcast together are equal in any model that runs, though not provably.
    if (!std::exchange(appended_, true))
        caches.added = added;
    const Expr& first = caches.added;
    const Expr both = broadcast_extent(first, added);
    if (first != added &&
        (first.is_constant() || added.is_constant() || (both != first && both != added)))
        throw UnevenCaches{};
    graph_.require_equal(first, added, "one cache grows by {} and another by {}");

    layout.append = graph_.add(Append{variable.slot}, {entries}, layout.type, entries.dims());
    const Value memory =
        graph_.add(KvCache{variable.slot}, {layout.append}, layout.type, layout.dims);
    return slice(memory, layout.axis, 0, caches.past + first);
}

Value Variables::assign(const Op& op) {
    Variable& variable = find(op);
    for (size_t k = 0; variable.stored && k < variable.stored.rank(); ++k)
        if (const Expr& extent = variable.stored.dim(k); extent.is_constant())
            graph_.require_equal(op[0].dim(k), extent, "an extent is {} where the variable has {}");
    return variable.assigned = op[0];
}

void Variables::finish() {
    for (const auto& [id, variable] : variables_)
        if (variable.stored && variable.assigned) {
            graph_.states[variable.slot].output = graph_.outputs.size();
            graph_.outputs.push_back({variable.assigned, variable.assigned.dims()});
        }
}

} // namespace ov::nvidia_gpu
