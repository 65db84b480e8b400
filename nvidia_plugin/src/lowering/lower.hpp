// An OpenVINO model as a graph of primitives.
#pragma once

#include <openvino/core/model.hpp>

#include "graph/graph.hpp"

namespace ov::nvidia_gpu {

struct Refusal {
    const ov::Node* node;
    std::string reason;
};

struct Lowered {
    /// Complete only if nothing is refused.
    std::unique_ptr<Graph> graph;
    std::vector<Refusal> refusals;
};

/// Goes on past an operation that cannot run, to find all of them.
Lowered lower(const ov::Model& model);

} // namespace ov::nvidia_gpu
