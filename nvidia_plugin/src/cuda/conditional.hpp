// Conditional nodes in the graph that a stream is capturing.
#pragma once

#include "cuda/driver.hpp"

namespace ov::nvidia_gpu::cuda {

/// What this thread's `capture` has made so far. It pauses for the body of each conditional node.
struct Recording {
    Owned<CUgraph> graph;
    bool is_open = false;

    CUresult end(CUstream stream);
};
Recording& current_recording();

bool has_conditional_nodes();

/// What a kernel before the node, or in a loop's body, sets with `cudaGraphSetConditional`.
CUgraphConditionalHandle make_condition(CUstream stream);

/// Adds a node whose body is what `enqueue` puts on the stream.
void capture_conditional(CUstream stream, CUgraphConditionalHandle condition,
                         CUgraphConditionalNodeType type, const std::function<void()>& enqueue);

} // namespace ov::nvidia_gpu::cuda
