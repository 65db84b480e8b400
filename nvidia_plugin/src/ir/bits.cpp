#include "ir/bits.hpp"

#include "ir/arithmetic.hpp"

namespace ov::nvidia_gpu {
namespace {

Value field(Value bytes, const Dims& dims, const Expr& first_bit, Packing packing) {
    Graph& graph = bytes.graph();
    return map(Scalar::BitField,
               {bytes, formula(graph, dims, first_bit), formula(graph, {}, 8 - packing.bits)},
               packing.element_type());
}

Expr first_bit(const Expr& position, Packing packing) {
    const Expr slot = position % packing.per_byte();
    return packing.bits == 1 ? 7 - slot : slot * packing.bits;
}

} // namespace

Value unpack_bits(Value bytes, const Dims& dims, Packing packing) {
    const Expr position = flatten(indices(dims), dims);
    return field(view(bytes, dims, {position / packing.per_byte()}), dims,
                 first_bit(position, packing), packing);
}

Value pack_bits(Value integers, Packing packing) {
    const Value flat = reshape(integers, {count(integers.dims())});
    if (packing.bits >= 8)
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

Value wrap_bits(Value integers, Packing packing) { return field(integers, {}, 0, packing); }

std::optional<Packing> packing_of(Value v) {
    if (v.type() != element::u8 && v.type() != element::i8)
        return std::nullopt;
    const int unused = v.is_map(Scalar::BitField) ? v.input(2).as<Literal>()->bits : 0;
    return Packing{8 - unused, v.type().is_signed()};
}

Value look_up(Value table, Value codes) { return gather(table, codes.dims(), {0}, {0}, {codes}); }

} // namespace ov::nvidia_gpu
