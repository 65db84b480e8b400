#include "lowering/types.hpp"

#include "ir/bits.hpp"
#include "lowering/builders/small_floats.hpp"
#include "lowering/op.hpp"

namespace ov::nvidia_gpu {
namespace {

bool is_packed(Type type) { return type.bitwidth() < 8; }

Packing packing(Type type) { return {int(type.bitwidth()), type == element::i4}; }

} // namespace

Type value_type(Type type) {
    if (is_small_float(type))
        return element::f32;
    if (contains(std::vector<Type>{element::u1, element::u2, element::u4, element::i4}, type))
        return packing(type).element_type();
    if (is_packed(type) || type == element::string)
        throw Unsupported("it has the type " + type.get_type_name());
    return type;
}

std::pair<Type, Dims> memory_form(Type type, const Dims& dims) {
    return {value_type(type) == type ? type : element::u8,
            is_packed(type) ? Dims{packing(type).bytes(dims)} : dims};
}

Value decode(Value stored, Type type, const Dims& dims) {
    const Value v = is_packed(type) ? unpack_bits(stored, dims, packing(type)) : stored;
    return is_small_float(type) ? from_code(v, type) : v;
}

Value encode(Value v, Type type) {
    if (is_small_float(type))
        v = to_code(v, type);
    return is_packed(type) ? pack_bits(v, packing(type)) : v;
}

Value convert_to(Value v, Type type) {
    if (is_small_float(type))
        return from_code(to_code(v, type), type);
    return is_packed(type) ? wrap_bits(convert(v, element::i32), packing(type)) : convert(v, type);
}

} // namespace ov::nvidia_gpu
