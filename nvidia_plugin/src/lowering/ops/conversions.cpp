// Changes of type, and the operations that imitate a narrower one.
#include "lowering/table.hpp"
#include "lowering/types.hpp"

namespace ov::nvidia_gpu {
namespace {

Value to_output_type(const Op& op) { return convert_to(op[0], op.node.get_output_element_type(0)); }

/// The operands are the data, then the low and the high limit of the input and of the output.
Values fake_quantize(const Op& op) {
    const std::string last = text(op.integer("levels") - 1, ".f");
    // The steps come first, so that a range of integers gives whole numbers, which a Convert cuts.
    const std::string formula = text("$0 <= minimum($1, $2) ? $3 : $0 > maximum($1, $2) ? $4 : ",
                                     "$T(rint((real($0) - $1) / ((real($2) - $1) / ", last,
                                     ")) * ((real($4) - $3) / ", last, ") + $3)");
    return Lowering(Map(formula))(op);
}

Value fake_convert(const Op& op) {
    const Type narrow(op.text("destination_type"));
    const Value x = convert(op[0], element::f32), scale = convert(op[1], element::f32);
    const Value shift = op.has(2) ? convert(op[2], element::f32) : literal_like(x, 0);
    const Value limit = literal_like(x, narrow == element::f8e4m3 ? 448 : 57344);
    const Value saturated = map("clamp($0 * $1 - $2, -$3, $3)", {x, scale, shift, limit});
    return convert((convert_to(saturated, narrow) + shift) / scale, op.output_type());
}

constexpr auto conversion_limits =
    "A real number that an integer type of 8 bits or more cannot hold saturates.";

const RowGroup rows({
    {"Convert", {1}, to_output_type, conversion_limits},
    {"ConvertLike", {1}, to_output_type, conversion_limits},
    {"FakeConvert", {13}, fake_convert},
    {"FakeQuantize", {1}, fake_quantize},
});

} // namespace
} // namespace ov::nvidia_gpu
