// Bounds on a model, far above what real ones need. docs/reliability.md lists them.
#pragma once

#include <openvino/core/model.hpp>

namespace ov::nvidia_gpu {

/// Throws on a model that is past one of them, in time that is linear in its size.
void check_limits(const ov::Model& model);

/// The same for a tensor that `node` makes.
void check_limits(const ov::Node& node, ov::element::Type type, const ov::PartialShape& shape);

} // namespace ov::nvidia_gpu
