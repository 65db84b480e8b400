#include "passes/own_products.hpp"

#include "passes/epilogues.hpp"
#include "passes/passes.hpp"

namespace ov::nvidia_gpu {

std::optional<OwnProduct> OwnProduct::of(Value product, const Storage& storage) {
    const Precision& precision = storage.precision();
    if (!precision.own_products || !takes_epilogue(product) || product->constant)
        return std::nullopt;
    const Value data = product.input(0), weights = product.input(1);
    const bool packed = weights.as<Dequantize>();
    if (!(packed || weights->constant) || !data.dim(-1).is_constant() ||
        !is_static(weights.dims()) || count(weights.dims()) == 0 || count(product.dims()) == 0 ||
        count(data.dims()) == 0)
        return std::nullopt;
    const auto* convolution = product.as<Convolution>();
    OwnProduct own{product,
                   storage.of(product),
                   count(part(product.dims(), 0, product.rank() - 1)),
                   weights.dim(0).constant_term(),
                   count(part(weights.dims(), 1, weights.rank() - 1)).constant_term(),
                   data.dim(-1).constant_term(),
                   convolution ? convolution->groups : 1,
                   packed,
                   packed && !weights.as<Dequantize>()->packing.is_real()};
    // A thread loads a group's channels at once. Without groups, it is for sums too short for TF32.
    const int64_t inputs = own.channels / own.groups;
    own.is_narrow = own.groups > 1 ? 8 % inputs == 0 && own.depth() <= 81
                                   : own.type == element::f32 && precision.tf32 && !packed &&
                                         16 % inputs == 0 && own.depth() <= 16 &&
                                         own.rows.bounds().high > most_vector_rows;
    if (own.is_narrow || own.groups > 1)
        return own.is_narrow ? std::optional(own) : std::nullopt;
    // An asynchronous copy moves at least four bytes, and whole bytes of one group unpack to 16.
    const auto* op = weights.as<Dequantize>();
    const int64_t size = own.type.size();
    own.tensor_cores = (op ? op->group * size % 16 == 0 && op->packing.bits * 2 >= size
                           : own.depth() * size % 4 == 0) &&
                       (own.type == element::f32 ? precision.tf32 && suits_tf32(product) == 1
                                                 : precision.device_has_bf16);
    const double fewest = own.rows.bounds().low;
    return own.takes_vector(fewest) || own.takes_tiles(fewest) ? std::optional(own) : std::nullopt;
}

} // namespace ov::nvidia_gpu
