#include "lowering/types.hpp"

#include "lowering/op.hpp"

namespace ov::nvidia_gpu {

Type value_type(Type type) {
    if (type == element::boolean ||
        (type.is_integral_number() && type.bitwidth() >= 8 && type != element::string) ||
        (type.is_real() && type.bitwidth() >= 16))
        return type;
    throw Unsupported("it has the type " + type.get_type_name());
}

std::pair<Type, Dims> memory_form(Type type, const Dims& dims) { return {value_type(type), dims}; }
Value decode(Value stored, Type, const Dims&) { return stored; }
Value encode(Value v, Type) { return v; }

} // namespace ov::nvidia_gpu
