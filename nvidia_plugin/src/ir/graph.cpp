#include "ir/graph.hpp"

#include "ir/views.hpp"

namespace ov::nvidia_gpu {
namespace {

/// Flattens a node's attributes into numbers, expressions and text, to hash and compare them.
struct Digest {
    std::vector<Expr> numbers;
    std::string text;

    Digest(const Primitive& op, const Values& inputs, Type type, const Dims& dims) {
        add(op.index());
        std::visit([this](const auto& primitive) { add(primitive); }, op);
        add(inputs);
        add(type);
        add(dims);
    }

    void add(const Expr& e) { numbers.push_back(e); }
    void add(const std::string& s) { text += s + '\n'; }
    void add(Type type) { add(static_cast<ov::element::Type_t>(type)); }
    void add(Value v) { add(v->id); }
    void add(const void* pointer) { add(reinterpret_cast<intptr_t>(pointer)); }
    void add(double x) { add(real_bits(x)); }
    template <class T> void add(const std::vector<T>& list) {
        add(list.size());
        for (const T& item : list)
            add(item);
    }
    template <class T> void add(const std::optional<T>& item) {
        add(item ? std::vector<T>{*item} : std::vector<T>());
    }
    template <class T> void add(const T& item) {
        if constexpr (std::is_class_v<T>)
            std::apply([&](const auto&... field) { (add(field), ...); }, item.fields());
        else
            numbers.emplace_back(int64_t(item));
    }

    size_t hash() const {
        size_t seed = std::hash<std::string>{}(text);
        for (const Expr& number : numbers)
            seed = mix_hash(seed, number.hash());
        return seed;
    }
    bool has_symbols() const {
        return any_of(numbers, [](const Expr& e) { return e.has_symbol(); });
    }
    bool operator==(const Digest& other) const {
        return numbers == other.numbers && text == other.text;
    }
};

} // namespace

std::vector<Expr> expressions_of(Value v) { return Digest(v->op, {}, v.type(), v.dims()).numbers; }

size_t hash_of(Value v) { return Digest(v->op, {}, v.type(), v.dims()).hash(); }

Value with_inputs(Value v, const Values& inputs) {
    if (const auto* op = v.as<View>())
        return view(inputs[0], v.dims(), op->at);
    const Value result = v.graph().add(v->op, inputs, v.type(), v.dims());
    result->precise |= v->precise;
    return result;
}

Value Graph::add(Primitive op, Values operands, Type type, Dims dims) {
    const Digest digest(op, operands, type, dims);
    const size_t hash = digest.hash();
    for (auto [it, end] = by_hash_.equal_range(hash); it != end; ++it) {
        const Node& twin = *it->second;
        if (digest == Digest(twin.op, twin.inputs, twin.type, twin.dims)) {
            if (!twin.inputs.empty())
                twin.origins.insert(current_origins.begin(), current_origins.end());
            return &twin;
        }
    }
    const auto* map = std::get_if<Map>(&op);
    const bool constant =
        !std::holds_alternative<Input>(op) && !std::holds_alternative<HostSync>(op) &&
        !std::holds_alternative<Append>(op) && !std::holds_alternative<Dequantize>(op) &&
        !slice_of(op) && !(map && map->op == Scalar::Unpack) && !digest.has_symbols() &&
        all_of(operands, [](Value v) { return v->constant; });
    // Leaves are shared by unrelated layers, so they carry no names.
    Origins origins = operands.empty() ? Origins{} : current_origins;
    nodes_.push_back({std::move(op), std::move(operands), type, std::move(dims), this,
                      nodes_.size(), constant, std::move(origins)});
    by_hash_.emplace(hash, &nodes_.back());
    return &nodes_.back();
}

void Graph::require(const Expr& holds, std::string message, std::vector<Expr> values) {
    if (holds == 1)
        return;
    Requirement requirement{holds, std::move(message), std::move(values), current_origins};
    if (holds.is_constant() && is_static(requirement.values)) {
        Evaluator evaluate;
        check(requirement, evaluate);
    } else if (required_.insert(holds).second) {
        segments.back().requirements.push_back(std::move(requirement));
    }
}

Value Graph::add_input(Type type, const Dims& dims) {
    std::vector<Terminal>& ports = segments.back().inputs;
    ports.push_back({add(Input{segments.size() - 1, ports.size()}, {}, type, dims), dims});
    return ports.back().value;
}

void Graph::add_host_sync(const Values& operands, std::optional<ControlFlow> flow) {
    segments.back().end = add(HostSync{segments.size() - 1}, operands, element::u8, {0});
    for (size_t k = 0; flow && k < flow->bodies.size(); ++k)
        flow->bodies[k]->is_body = true;
    segments.back().flow = std::move(flow);
    segments.emplace_back();
}

std::vector<const Value*> Graph::roots() const {
    std::vector<const Value*> list;
    for (const Segment& segment : segments) {
        for (const Terminal& input : segment.inputs)
            list.push_back(&input.value);
        if (segment.end)
            list.push_back(&segment.end);
    }
    for (const Terminal& output : outputs)
        list.push_back(&output.value);
    for (const KvCacheLayout& cache : caches.list)
        list.push_back(&cache.append);
    return list;
}

void Graph::check(const Requirement& requirement, Evaluator& evaluate) const {
    if (evaluate(requirement.holds))
        return;
    std::string message = requirement.message;
    for (const Expr& value : requirement.values)
        if (const size_t gap = message.find("{}"); gap != message.npos)
            message.replace(gap, 2, std::to_string(evaluate(value)));
    if (!requirement.origins.empty()) {
        const Layer& layer = layers[*requirement.origins.begin()];
        message = layer.type + " '" + layer.name + "': " + message;
    }
    throw InvalidModel("The shapes do not fit the model. ", message, ".");
}

Values Graph::live() const {
    std::vector<bool> needed(nodes_.size());
    for (const Value* root : roots())
        needed[(*root)->id] = true;
    Values result;
    for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) {
        if (!needed[node->id])
            continue;
        result.emplace_back(&*node);
        for (Value input : node->inputs)
            needed[input->id] = true;
    }
    std::reverse(result.begin(), result.end());
    return result;
}

ValueMap<Values> Graph::users() const {
    ValueMap<Values> result;
    for (Value v : live())
        for (Value input : v->inputs)
            result[input].push_back(v);
    for (const Terminal& output : outputs)
        result[output.value].push_back(output.value);
    return result;
}

void Graph::rewrite(const std::function<Value(Value, const Values&)>& rule) {
    const Values old_nodes = live();
    // Every node is made anew, so that ids keep the order of the model's layers.
    by_hash_.clear();
    ValueMap<Value> rebuilt;
    for (Value old : old_nodes) {
        const Values operands = each(old->inputs, [&](Value input) { return rebuilt.at(input); });
        current_origins = old->origins;
        const Value replacement = rule(old, operands);
        rebuilt[old] = replacement ? replacement : with_inputs(old, operands);
    }
    current_origins.clear();
    for (const Value* root : roots())
        *const_cast<Value*>(root) = rebuilt.at(*root);
}

} // namespace ov::nvidia_gpu
