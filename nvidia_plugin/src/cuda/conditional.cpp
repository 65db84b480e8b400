#include "cuda/conditional.hpp"

// The forms with edge data, which CUDA 13's headers call by the plain names.
#if CUDA_VERSION < 13000
#undef cuStreamGetCaptureInfo
#define cuStreamGetCaptureInfo cuStreamGetCaptureInfo_v3
#define cuGraphAddNode cuGraphAddNode_v2
#endif

namespace ov::nvidia_gpu::cuda {
namespace {

/// A capture's graph, and the nodes that the next one would follow.
struct Frontier {
    CUgraph graph = nullptr;
    std::vector<CUgraphNode> nodes;
};

Frontier frontier_of(CUstream stream) {
    CUstreamCaptureStatus status;
    CUgraph graph = nullptr;
    const CUgraphNode* nodes = nullptr;
    const CUgraphEdgeData* edges = nullptr;
    size_t count = 0;
    CUDA_CALL(cuStreamGetCaptureInfo, stream, &status, nullptr, &graph, &nodes, &edges, &count);
    if (status != CU_STREAM_CAPTURE_STATUS_ACTIVE)
        check(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "cuStreamGetCaptureInfo");
    return {graph, {nodes, nodes + count}};
}

void resume(CUstream stream, const Frontier& at) {
    CUDA_CALL(cuStreamBeginCaptureToGraph, stream, at.graph, at.nodes.data(), nullptr,
              at.nodes.size(), CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    current_recording().is_open = true;
}

void pause(CUstream stream) { check(current_recording().end(stream), "cuStreamEndCapture"); }

CUcontext current_context() {
    CUcontext context;
    CUDA_CALL(cuCtxGetCurrent, &context);
    return context;
}

} // namespace

bool has_conditional_nodes() {
    int version = 0;
    CUDA_CALL(cuDriverGetVersion, &version);
    return version >= 12040;
}

CUgraphConditionalHandle make_condition(CUstream stream) {
    CUgraphConditionalHandle handle;
    CUDA_CALL(cuGraphConditionalHandleCreate, &handle, frontier_of(stream).graph, current_context(),
              0, 0);
    return handle;
}

// The libraries' handles belong to this stream, so the outer capture pauses to lend it.
void capture_conditional(CUstream stream, CUgraphConditionalHandle condition,
                         CUgraphConditionalNodeType type, const std::function<void()>& enqueue) {
    Frontier outer = frontier_of(stream);
    CUgraphNodeParams parameters = {};
    parameters.type = CU_GRAPH_NODE_TYPE_CONDITIONAL;
    parameters.conditional = {condition, type, 1, nullptr, current_context()};
    CUgraphNode node;
    CUDA_CALL(cuGraphAddNode, &node, outer.graph, outer.nodes.data(), nullptr, outer.nodes.size(),
              &parameters);
    outer.nodes = {node};
    pause(stream);
    resume(stream, {parameters.conditional.phGraph_out[0], {}});
    enqueue();
    pause(stream);
    resume(stream, outer);
}

} // namespace ov::nvidia_gpu::cuda
