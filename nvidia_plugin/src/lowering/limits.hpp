// Bounds on a model, far above what real ones need. docs/reliability.md lists them.
#pragma once

#include <openvino/core/model.hpp>

#include "ir/graph.hpp"

namespace ov::nvidia_gpu {

/// Throws on a model that is past one of them, in time that is linear in its size.
void check_limits(const ov::Model& model);

/// The same for a tensor that `node` makes.
void check_limits(const ov::Node& node, ov::element::Type type, const ov::PartialShape& shape);

/// Bounds the expressions for extents and coordinates, which are walked recursively.
class ExpressionLimits {
public:
    /// To be called for each node in order, so that no expression gets far past a limit.
    void check(const ov::Node& node, Value result);

private:
    size_t depth(const std::vector<Expr>& list);

    std::unordered_map<AtomPtr, size_t> known_;
};

} // namespace ov::nvidia_gpu
