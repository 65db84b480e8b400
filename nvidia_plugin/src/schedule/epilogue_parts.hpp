// Whether the kernel after a product can be a part of its epilogue.
#pragma once

#include "schedule/products.hpp"

namespace ov::nvidia_gpu {

/// The part that stores the result of the product's own step.
EpiloguePart whole_result(const Step& product);

/// `fused` with a further part for `reader`, or nothing. Only the `sole` reader of the product may
/// have its rows in another order.
std::optional<FusedProduct> with_reader(FusedProduct fused, const Step& product, const Step& reader,
                                        bool sole);

} // namespace ov::nvidia_gpu
