// An OpenVINO model as a graph of primitives.
#pragma once

#include <openvino/core/model.hpp>

#include "ir/graph.hpp"

namespace ov::nvidia_gpu {

/// For conditions on the inputs' extents, whether they hold.
using Answers = std::map<Expr, int64_t>;

/// How much of an input a graph is made for, beyond what the model declares. The least is the
/// answer to a question about its extents.
enum class Fixed { Nothing, Answer, Rank, Shape, Values };

struct FixedInput {
    Fixed fixed = Fixed::Nothing;
    ov::Tensor tensor = {};
};

struct Refusal {
    enum Kind { Unsupported, Invalid, OwnFault };

    const ov::Node* node;
    std::string reason;
    Kind kind = Unsupported;
};

struct Lowered {
    /// Complete only if nothing is refused or needed.
    std::shared_ptr<Graph> graph;
    std::vector<Refusal> refusals;
    /// The inputs that decide the structure of the computation, such as one that holds axes.
    std::map<size_t, Fixed> needs;
    std::vector<Expr> questions;
};

/// Goes on past an operation that cannot run, to find all of them.
Lowered lower(const ov::Model& model, const std::map<size_t, FixedInput>& inputs = {},
              const Answers& answers = {});

/// Throws on a model that is past a limit of docs/reliability.md, in time that is linear in its
/// size.
void check_limits(const ov::Model& model);

} // namespace ov::nvidia_gpu
