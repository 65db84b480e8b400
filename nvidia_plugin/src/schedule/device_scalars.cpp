#include "schedule/device_scalars.hpp"

#include "ir/strided.hpp"

namespace ov::nvidia_gpu {
namespace {

/// What a step that is not generated fixes when it is bound.
std::vector<Expr> bound_numbers(Value v) {
    std::vector<Expr> numbers = expressions_of(v);
    for (size_t k = 0; k < v->inputs.size(); ++k) {
        const Value operand = v.input(k);
        if (v.as<Fusion>())
            numbers = join(numbers, bound_numbers(operand));
        if (!v.as<Attention>()) {
            numbers = join(numbers, expressions_of(operand), base_of(operand).dims());
            continue;
        }
        // The attention kernels can read the number of keys, their stride and the mask's strides
        // from the table.
        Strided layout = strided(operand).value();
        numbers.push_back(layout.offset);
        if (k == 1 || k == 2)
            layout.strides[2] = 0;
        if (k < 3)
            numbers = join(numbers, layout.strides, part(operand.dims(), 0, 2));
    }
    return numbers;
}

} // namespace

DeviceScalars::DeviceScalars(const Graph& graph) {
    if (graph.caches.list.empty() || graph.segments.size() > 1)
        return;
    graph.caches.past.collect_symbols(symbols_);
    // Of the inputs, only a mask grows with the caches, along its last axis.
    for (const Terminal& input : graph.segments[0].inputs)
        if (!input.dims.empty())
            input.dims.back().collect_symbols(symbols_);

    const Values nodes = graph.live();
    std::set<int> bound;
    for (Value v : nodes)
        for (const Expr& e : is_opaque(v) ? bound_numbers(v) : v.as<Append>() ? v.dims() : Dims())
            e.collect_symbols(bound);
    for (const Terminal& output : graph.outputs)
        for (const Expr& e : output.dims)
            e.collect_symbols(bound);
    for (int symbol : bound)
        symbols_.erase(symbol);

    std::set<Expr> distinct;
    for (Value v : nodes)
        distinct.insert(v.dims().begin(), v.dims().end());
    extents = those(distinct, [this](const Expr& e) { return on_device(e); });
    requirements = those(graph.segments[0].requirements,
                         [this](const Requirement& r) { return on_device(r.holds); });
}

bool DeviceScalars::on_device(const Expr& e) const {
    std::set<int> used;
    if (!symbols_.empty())
        e.collect_symbols(used);
    return any_of(used, [this](int symbol) { return on_device(symbol); });
}

size_t DeviceScalars::add(const std::vector<Expr>& numbers) {
    const size_t position =
        std::search(table_.begin(), table_.end(), numbers.begin(), numbers.end()) - table_.begin();
    if (position == table_.size())
        table_ = join(table_, numbers);
    return position;
}

} // namespace ov::nvidia_gpu
