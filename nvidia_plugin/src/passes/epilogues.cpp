#include "passes/epilogues.hpp"

#include "ir/views.hpp"
#include "passes/own_products.hpp"
#include "passes/passes.hpp"

namespace ov::nvidia_gpu {
namespace {

std::optional<Scalar> library_activation(Value map, Value product, const Storage& storage) {
    // cuBLASLt's GELU is the tanh form, which is as close to the erf form as 16 bits can tell.
    const bool gelu = map.is_map(Scalar::GeluTanh) ||
                      (map.is_map(Scalar::GeluErf) && storage.of(product).size() == 2);
    if (gelu && product.as<MatMul>())
        return Scalar::GeluTanh;
    return map.is_map(Scalar::Relu) ? std::optional(Scalar::Relu) : std::nullopt;
}

/// Whether it can be known before the product is.
bool is_at_hand(Value v, Value product) {
    v = base_of(v);
    return v->constant || v.as<Literal>() || v.as<Formula>() || is_given(v) || is_opaque(v) ||
           v->id < product->id;
}

/// The product, then the maps that depend on it, in order, up to the first user that is no map.
Values follow(Value product, const ValueMap<Values>& users, const ValueSet& taken) {
    constexpr size_t longest = 16;
    Values members;
    for (ValueSet next{product}; !next.empty() && members.size() <= longest;) {
        const Value v = next.extract(next.begin()).value();
        if (v != product && (!v.as<Map>() || taken.count(v) || v->constant != product->constant))
            break;
        members.push_back(v);
        for (Value user : users.at(v))
            if (user != v)
                next.insert(user);
    }
    return members;
}

/// Whether only the last is needed by anything else. An output counts as its own user.
bool is_closed(const Values& members, const ValueMap<Values>& users) {
    return std::all_of(members.begin(), members.end() - 1, [&](Value v) {
        return all_of(users.at(v),
                      [&](Value user) { return user != v && contains(members, user); });
    });
}

} // namespace

bool takes_epilogue(Value v) {
    if (const auto* op = v.as<Convolution>())
        return !op->transposed;
    return v.as<MatMul>() && v.input(1).rank() == 2 && v.type() != element::f64;
}

Value per_channel(Value v) {
    const Value distinct = without_repeats(v);
    if (count(distinct.dims()) != distinct.dim(-1) || !v.dim(-1).is_constant())
        return {};
    const Value vector = broadcast(reshape(distinct, {distinct.dim(-1)}), {v.dim(-1)});
    return vector->constant ? vector : Value();
}

bool suits_as_residual(Value v, Value product, const Storage& storage) {
    return !v->constant && !v.as<View>() && storage.of(v) == storage.of(product);
}

LibraryPart::LibraryPart(Value product, const Values& epilogue, const Storage& storage)
    : result(product) {
    const auto next = [&] {
        const bool follows =
            length < epilogue.size() && std::count(epilogue[length]->inputs.begin(),
                                                   epilogue[length]->inputs.end(), result) == 1;
        return follows ? epilogue[length] : Value();
    };
    const auto addend = [&] {
        return next() && next().is_map(Scalar::Add) ? next().input(next().input(0) == result)
                                                    : Value();
    };
    if (addend() && (bias = per_channel(addend())))
        result = epilogue[length++];
    // cuDNN's precompiled fusions all have a bias.
    if (!bias && product.as<Convolution>())
        return;
    if (addend() && suits_as_residual(addend(), product, storage)) {
        residual = addend();
        result = epilogue[length++];
    }
    if (next() && (activation = library_activation(next(), product, storage)))
        result = epilogue[length++];
}

ValueMap<Values> find_epilogues(const Graph& graph, const Storage& storage) {
    const auto users = graph.users();
    ValueMap<Values> epilogues;
    ValueSet taken;
    // The later product first: the earlier one is then ready to be its residual.
    for (auto entry = users.rbegin(); entry != users.rend(); ++entry) {
        const Value product = entry->first;
        if (!takes_epilogue(product))
            continue;
        Values members = follow(product, users, taken);
        const auto is_ready = [&](Value map) {
            return all_of(map->inputs,
                          [&](Value v) { return contains(members, v) || is_at_hand(v, product); });
        };
        auto end = members.begin() + 1 + LibraryPart(product, part(members, 1), storage).length;
        if (OwnProduct::of(product, storage))
            end = std::find_if_not(end, members.end(), is_ready);
        members.erase(end, members.end());
        while (!is_closed(members, users) || storage.of(members.back()) != storage.of(product))
            members.pop_back();
        taken.insert(members.begin(), members.end());
        epilogues[product] = part(members, 1);
    }
    return epilogues;
}

void fuse_epilogues(Graph& graph, const Precision& precision) {
    const Storage storage(precision);
    const auto users = graph.users();
    ValueMap<Values> ending_in;
    ValueSet stored;
    for (const auto& [product, epilogue] : find_epilogues(graph, storage)) {
        Values members =
            join({product}, part(epilogue, 0, LibraryPart(product, epilogue, storage).length));
        while (!is_closed(members, users) || storage.of(members.back()) != storage.of(product))
            members.pop_back();
        if (members.size() > 1)
            ending_in[members.back()] = members;
        // An output has a `Store` of its own type.
        if (members.size() <= epilogue.size() &&
            !contains(users.at(epilogue.back()), epilogue.back()))
            stored.insert(epilogue.back());
    }
    ValueMap<Value> rebuilt;
    graph.rewrite([&](Value old, const Values& inputs) -> Value {
        if (!old.as<Map>() && !takes_epilogue(old))
            return {};
        const Value v = rebuilt[old] = with_inputs(old, inputs);
        if (stored.count(old)) {
            const Value store = graph.add(Store{storage.of(old)}, {v}, old.type(), old.dims());
            store->precise |= old->precise;
            return store;
        }
        const Values members = each(ending_in[old], [&](Value one) { return rebuilt.at(one); });
        return members.empty() ? v : graph.add(Fusion{}, members, old.type(), old.dims());
    });
}

} // namespace ov::nvidia_gpu
