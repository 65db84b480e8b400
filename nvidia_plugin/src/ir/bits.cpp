#include "ir/bits.hpp"

#include "ir/arithmetic.hpp"

namespace ov::nvidia_gpu {
namespace {

/// The field of $0 that starts at bit $1.
std::string field(Packing packing) {
    const std::string spare = std::to_string(8 - packing.bits);
    return "$T(u8($0) << (" + spare + " - i32($1))) >> " + spare;
}

Expr first_bit(const Expr& position, Packing packing) {
    const Expr slot = position % packing.per_byte();
    return packing.bits == 1 ? 7 - slot : slot * packing.bits;
}

} // namespace

Value unpack_bits(Value bytes, const Dims& dims, Packing packing) {
    const Expr position = flatten(indices(dims), dims);
    return map(field(packing),
               {view(bytes, dims, {position / packing.per_byte()}),
                formula(bytes.graph(), dims, first_bit(position, packing))},
               packing.element_type());
}

Value pack_bits(Value integers, Packing packing) {
    const Value flat = reshape(integers, {count(integers.dims())});
    if (packing.bits == 8)
        return flat;
    const Dims dims{packing.bytes(flat.dims()), packing.per_byte()};
    const Expr position = flatten(indices(dims), dims);
    const Value fields =
        view_or(flat, dims, {position}, less(position, flat.dim(0)), literal_like(flat, 0));
    const Value placed =
        map("($0 & " + std::to_string((1 << packing.bits) - 1) + ") << $1",
            {fields, formula(flat.graph(), dims, first_bit(position, packing))}, element::u8);
    return squeeze(sum(placed, {1}), {1});
}

Value wrap_bits(Value integers, Packing packing) {
    return map(field(packing), {integers, formula(integers.graph(), {}, 0)},
               packing.element_type());
}

std::optional<Packing> packing_of(Value v) {
    if (v.type() != element::u8 && v.type() != element::i8)
        return std::nullopt;
    Packing packing{1, v.type().is_signed()};
    while (packing.bits < 8 && !v.is_map(field(packing).c_str()))
        packing.bits *= 2;
    return packing;
}

Value look_up(Value table, Value codes) { return gather(table, codes.dims(), {0}, {0}, {codes}); }

} // namespace ov::nvidia_gpu
