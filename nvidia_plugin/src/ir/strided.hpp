// Views that an offset and strides can describe, which libraries read without a copy.
#pragma once

#include "ir/graph.hpp"

namespace ov::nvidia_gpu {

/// In elements, within the dense memory of `base_of(value)`.
struct Strided {
    Expr offset;
    std::vector<Expr> strides;
};

std::optional<Strided> strided(Value v);
/// Whether the value is the whole of its base, in row-major order.
bool is_dense(Value v);

/// The memory that a step's result is written to, and where in it along one axis.
struct Destination {
    Dims dims;
    size_t axis = 0;
    Expr offset = 0;
};

Destination destination_of(Value v);

/// A batch of matrices, each with one contiguous axis.
struct Matrices {
    Expr offset;
    Expr batch;
    Expr batch_stride;
    Expr rows;
    Expr columns;
    /// The stride of the axis that is not contiguous.
    Expr leading;
    bool row_major;
};

/// With `one_matrix`, the batch axes count as further rows.
std::optional<Matrices> as_matrices(Value v, bool one_matrix);

/// Channels-last data as one matrix, if it is dense or an aligned slice of the channels.
std::optional<Matrices> as_channel_slice(Value v);

/// Whether the last axis is contiguous, and each row starts at a multiple of `unit` elements.
bool has_aligned_rows(Value v, int64_t unit);

} // namespace ov::nvidia_gpu
