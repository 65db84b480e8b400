#include "ir/storage.hpp"

namespace ov::nvidia_gpu {
namespace {

/// Sums stay in f32, and so does whatever comes only from sums, inputs, integers and small
/// constants, such as the statistics of a norm. Gives nothing for a node that follows its inputs.
std::optional<bool> wide_by_itself(Value v) {
    const auto* reduction = v.as<Reduce>();
    const bool squares = v.is_map(Scalar::Multiply) && v.input(0) == v.input(1);
    if (!v.type().is_real() || squares || anchor_of(v)->precise || v.as<Input>() ||
        (reduction && reduction->sums_or_multiplies()) ||
        (v.as<Map>() && info(v.as<Map>()->op).kind == ScalarInfo::Wide))
        return true;
    if (v.as<Constant>())
        return typical_count(v.dims()) <= small_constant;
    if (is_given(v) || v.as<Append>() || v.as<Dequantize>() || is_opaque(v))
        return false;
    return std::nullopt;
}

} // namespace

Type Precision::stored(Type type) const {
    if (!type.is_real() || type == element::f64)
        return type;
    const Type chosen = floats.is_static() ? floats : type;
    return chosen == element::bf16 && !device_has_bf16 ? element::f32 : chosen;
}

Type Storage::of(Value v) const {
    v = base_of(v);
    if (const auto* store = v.as<Store>())
        return store->storage;
    if (v.as<Input>() || v.as<Constant>() || v.as<CustomCall>() || !v.type().is_real() ||
        v.type() == element::f64)
        return v.type();
    return stays_wide(v) ? element::f32 : precision_.stored(v.type());
}

bool Storage::stays_wide(Value root) const {
    const std::lock_guard lock(mutex_);
    // A stack of our own, since a chain of maps can be as long as the model.
    for (Values pending{root}; !pending.empty();) {
        const Value v = pending.back();
        const size_t before = pending.size();
        const std::optional<bool> own = wide_by_itself(v);
        bool wide = own.value_or(true);
        for (Value input : own ? Values() : v->inputs)
            if (const auto known = wide_.find(input); known != wide_.end())
                wide &= known->second;
            else
                pending.push_back(input);
        if (pending.size() == before) {
            wide_[v] = wide;
            pending.pop_back();
        }
    }
    return wide_.at(root);
}

} // namespace ov::nvidia_gpu
