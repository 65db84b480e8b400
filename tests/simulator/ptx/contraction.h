// PTX is not yet machine code: ptxas may fuse a `mul` with an `add` or `sub`, unless they name a
// rounding. So two spellings of one sum can differ on a GPU, and here they do too.
#pragma once

#include "ptx/syntax.h"

namespace ptx {

// Fuses as nvdisasm shows ptxas doing: within a basic block, where only sums use the product.
std::vector<Statement> contract(const std::vector<Statement>& body);

} // namespace ptx
