// Stream capture and CUDA Graphs. A node keeps the addresses and sizes that it was captured with.
#include "driver/stream.h"

#include <utility>

using namespace sim;

namespace {

struct Graph {
    Context* context;
    std::vector<Work> nodes;
};
struct ExecutableGraph : Graph {};

using Graphs = Handles<Graph, CUDA_ERROR_INVALID_VALUE>;
using ExecutableGraphs = Handles<ExecutableGraph, CUDA_ERROR_INVALID_VALUE>;

Capture end_capture(Stream& stream) {
    require(stream.capture.has_value(), CUDA_ERROR_ILLEGAL_STATE, "the stream is not capturing");
    Capture capture = std::move(*stream.capture);
    stream.capture.reset();
    require(capture.mode == CU_STREAM_CAPTURE_MODE_RELAXED ||
                capture.thread == std::this_thread::get_id(),
            CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "another thread began this capture");
    return capture;
}

} // namespace

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
    return driver_call("cuStreamBeginCapture", [&] {
        Stream& stream = usable_stream(handle);
        require(!stream.capture, CUDA_ERROR_ILLEGAL_STATE, "the stream is already capturing");
        const bool invalidated = std::exchange(controls().switches["INVALIDATE_CAPTURE"], false);
        stream.capture = Capture{mode, std::this_thread::get_id(), {}, invalidated};
    });
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph* graph) {
    const std::lock_guard lock(global_lock());
    *graph = nullptr;
    const CUresult status = driver_call("cuStreamEndCapture", [&] {
        Stream& stream = usable_stream(handle);
        Capture capture = end_capture(stream);
        if (capture.invalidated)
            throw Failure<CUresult>{CUDA_ERROR_STREAM_CAPTURE_INVALIDATED};
        Graphs::create(graph, {stream.context, std::move(capture.nodes)});
        ++counter("graph_captures");
    });
    // The capture ends even if the call fails.
    if (Streams::all().count(handle))
        Streams::get(handle).capture.reset();
    return status;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph handle,
                                     unsigned long long flags) {
    return driver_call("cuGraphInstantiateWithFlags", [&] {
        const Graph& graph = Graphs::get(handle);
        require_owner(graph.context, "the graph");
        require(flags == 0, CUDA_ERROR_INVALID_VALUE, "flags are not simulated");
        ExecutableGraphs::create(executable, {graph});
    });
}

CUresult cuGraphLaunch(CUgraphExec handle, CUstream stream_handle) {
    return driver_call("cuGraphLaunch", [&] {
        Stream& stream = usable_stream(stream_handle);
        const Graph& graph = ExecutableGraphs::get(handle);
        require_owner(graph.context, "the graph");
        if (stream.capture)
            stream.break_capture("a graph launch cannot be captured");
        for (size_t k = 0; k < graph.nodes.size(); ++k) {
            const Work& node = graph.nodes[k];
            stream.submit(node);
            counter("graph_kernels") += node.is_kernel;
            counter("programmatic_edges") +=
                node.is_launched_ahead && k > 0 && graph.nodes[k - 1].is_kernel;
        }
        ++counter("graph_launches");
    });
}

CUresult cuGraphDestroy(CUgraph handle) {
    return driver_call("cuGraphDestroy", [&] { Graphs::destroy(handle); });
}

CUresult cuGraphExecDestroy(CUgraphExec handle) {
    return driver_call("cuGraphExecDestroy", [&] { ExecutableGraphs::destroy(handle); });
}
