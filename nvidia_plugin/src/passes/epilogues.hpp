// The maps after a matmul or a convolution that its step can compute too.
#pragma once

#include "ir/storage.hpp"

namespace ov::nvidia_gpu {

bool takes_epilogue(Value v);
/// The constant vector that `v` repeats along all axes but the last, or null.
Value per_channel(Value v);
bool suits_as_residual(Value v, Value product, const Storage& storage);

/// The start of an epilogue that cuBLASLt or cuDNN applies. What it lacks is null.
struct LibraryPart {
    LibraryPart(Value product, const Values& epilogue, const Storage& storage);

    Value bias, residual;
    std::optional<Scalar> activation;
    /// How many maps that is, and what the last of them gives.
    size_t length = 0;
    Value result;
};

/// For each product, the longest epilogue that a library or our own kernel takes. No two share a
/// map.
ValueMap<Values> find_epilogues(const Graph& graph, const Storage& storage);

} // namespace ov::nvidia_gpu
