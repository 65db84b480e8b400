#include "runtime/weights.hpp"

namespace ov::nvidia_gpu {

std::optional<WeightIndex::Entry> WeightIndex::find(size_t recipe) const {
    const auto found = entries_.find(recipe);
    const auto block = found == entries_.end() ? nullptr : found->second.first.lock();
    return block ? std::optional(Entry{block, found->second.second}) : std::nullopt;
}

void WeightIndex::add(size_t recipe, const Entry& entry) {
    entries_[recipe] = {entry.block, entry.address};
}

void WeightIndex::forget_freed() {
    for (auto entry = entries_.begin(); entry != entries_.end();)
        entry = entry->second.first.expired() ? entries_.erase(entry) : std::next(entry);
}

ValueMap<size_t> recipes_of(const Graph& graph, const Storage& storage) {
    ValueMap<size_t> recipes;
    for (Value v : those(graph.live(), [](Value node) { return node->constant; })) {
        size_t recipe = mix_hash(hash_of(v), storage.of(v).hash());
        for (Value input : v->inputs)
            recipe = mix_hash(mix_hash(recipe, 0), recipes.at(input));
        recipes[v] = recipe;
    }
    return recipes;
}

std::vector<size_t> loading_order(const std::vector<const Step*>& steps, const Values& wanted,
                                  ValueSet present) {
    ValueMap<size_t> writer;
    for (size_t k = 0; k < steps.size(); ++k)
        writer[steps[k]->root] = k;
    std::vector<size_t> order;
    // A stack of our own, since a chain of constants can be as long as the model.
    for (Values pending(wanted.rbegin(), wanted.rend()); !pending.empty();) {
        const Value v = pending.back();
        const size_t before = pending.size();
        for (Value input : present.count(v) ? ValueSet() : steps[writer.at(v)]->inputs)
            if (!present.count(input))
                pending.push_back(input);
        if (pending.size() > before)
            continue;
        pending.pop_back();
        if (present.insert(v).second)
            order.push_back(writer.at(v));
    }
    return order;
}

} // namespace ov::nvidia_gpu
