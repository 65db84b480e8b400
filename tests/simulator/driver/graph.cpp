// Stream capture and CUDA Graphs. A node keeps the addresses and sizes that it was captured with.
#include "driver/stream.h"

#include <utility>

using namespace sim;

namespace {

// Its nodes are a chain.
struct Graph {
    Context* context;
    std::vector<Work> nodes{};
    // Each with whether a node uses it.
    std::map<uint64_t, bool> conditions{};
    // The handles of its conditional nodes' bodies, which it owns.
    std::deque<CUgraph> bodies{};
    // If it is such a body, its node.
    std::shared_ptr<Conditional> owner{};

    std::vector<Work>& chain() { return owner ? owner->body : nodes; }
};
struct ExecutableGraph : Graph {};

using Graphs = Handles<Graph, CUDA_ERROR_INVALID_VALUE>;
using ExecutableGraphs = Handles<ExecutableGraph, CUDA_ERROR_INVALID_VALUE>;

void destroy(CUgraph handle) {
    for (const CUgraph body : Graphs::get(handle).bodies)
        destroy(body);
    Graphs::destroy(handle);
}

// A node's handle is the length of the chain up to it.
CUgraphNode last_node(Graph& graph) { return reinterpret_cast<CUgraphNode>(graph.chain().size()); }

void require_at_end(Graph& graph, const CUgraphNode* dependencies, const CUgraphEdgeData* edges,
                    size_t count) {
    require(!edges && count == !graph.chain().empty() &&
                (count == 0 || *dependencies == last_node(graph)),
            CUDA_ERROR_INVALID_VALUE,
            "only a chain of nodes is simulated, and this would not follow its last");
}

Graph& flushed(Capture& capture) {
    Graph& graph = Graphs::get(capture.graph);
    for (Work& node : std::exchange(capture.nodes, {}))
        graph.chain().push_back(std::move(node));
    return graph;
}

void begin_capture(Stream& stream, CUstreamCaptureMode mode, CUgraph graph) {
    require(!stream.capture, CUDA_ERROR_ILLEGAL_STATE, "the stream is already capturing");
    const bool invalidated = std::exchange(controls().switches["INVALIDATE_CAPTURE"], false);
    stream.capture = Capture{mode, std::this_thread::get_id(), {}, invalidated, graph, !graph};
    if (!graph)
        Graphs::create(&stream.capture->graph, {stream.context});
}

} // namespace

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
    return driver_call("cuStreamBeginCapture",
                       [&] { begin_capture(usable_stream(handle), mode, nullptr); });
}

CUresult cuStreamBeginCaptureToGraph(CUstream handle, CUgraph graph,
                                     const CUgraphNode* dependencies, const CUgraphEdgeData* edges,
                                     size_t count, CUstreamCaptureMode mode) {
    return driver_call("cuStreamBeginCaptureToGraph", [&] {
        require_at_end(Graphs::get(graph), dependencies, edges, count);
        begin_capture(usable_stream(handle), mode, graph);
    });
}

CUresult cuStreamGetCaptureInfo(CUstream handle, CUstreamCaptureStatus* status, cuuint64_t*,
                                CUgraph* graph, const CUgraphNode** dependencies,
                                const CUgraphEdgeData** edges, size_t* count) {
    return driver_call("cuStreamGetCaptureInfo", [&] {
        std::optional<Capture>& capture = usable_stream(handle).capture;
        *status = !capture               ? CU_STREAM_CAPTURE_STATUS_NONE
                  : capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                         : CU_STREAM_CAPTURE_STATUS_ACTIVE;
        if (*status != CU_STREAM_CAPTURE_STATUS_ACTIVE)
            return;
        require(graph && dependencies && edges && count, CUDA_ERROR_INVALID_VALUE,
                "a partial query is not simulated");
        static const CUgraphEdgeData plain_edge = {};
        capture->last = last_node(flushed(*capture));
        *graph = capture->graph;
        *dependencies = &capture->last;
        *edges = &plain_edge;
        *count = capture->last != nullptr;
    });
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph* graph) {
    const std::lock_guard lock(global_lock());
    *graph = nullptr;
    const CUresult status = driver_call("cuStreamEndCapture", [&] {
        std::optional<Capture>& capture = usable_stream(handle).capture;
        require(capture.has_value(), CUDA_ERROR_ILLEGAL_STATE, "the stream is not capturing");
        require(capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED ||
                    capture->thread == std::this_thread::get_id(),
                CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "another thread began this capture");
        if (capture->invalidated)
            throw Failure<CUresult>{CUDA_ERROR_STREAM_CAPTURE_INVALIDATED};
        flushed(*capture);
        *graph = capture->graph;
        counter("graph_captures") += capture->owns_graph;
    });
    // The capture ends even if the call fails.
    if (Streams::all().count(handle))
        if (const auto capture = std::exchange(Streams::get(handle).capture, std::nullopt);
            capture && !*graph && capture->owns_graph)
            destroy(capture->graph);
    return status;
}

CUresult cuGraphConditionalHandleCreate(CUgraphConditionalHandle* condition, CUgraph handle,
                                        CUcontext context, unsigned, unsigned flags) {
    return driver_call("cuGraphConditionalHandleCreate", [&] {
        Graph& graph = Graphs::get(handle);
        require_owner(graph.context, "the graph");
        require(context && flags == 0 && !graph.owner, CUDA_ERROR_INVALID_VALUE,
                "it needs a context, and neither default values nor nesting are simulated");
        graph.conditions[*condition = next_handle()] = false;
    });
}

CUresult cuGraphAddNode(CUgraphNode* node, CUgraph handle, const CUgraphNode* dependencies,
                        const CUgraphEdgeData* edges, size_t count, CUgraphNodeParams* parameters) {
    return driver_call("cuGraphAddNode", [&] {
        Graph& graph = Graphs::get(handle);
        CUDA_CONDITIONAL_NODE_PARAMS& given = parameters->conditional;
        require(parameters->type == CU_GRAPH_NODE_TYPE_CONDITIONAL && given.size == 1 &&
                    given.ctx &&
                    (given.type == CU_GRAPH_COND_TYPE_IF || given.type == CU_GRAPH_COND_TYPE_WHILE),
                CUDA_ERROR_INVALID_VALUE, "only IF and WHILE nodes with one body are simulated");
        require(graph.conditions.count(given.handle) &&
                    !std::exchange(graph.conditions[given.handle], true),
                CUDA_ERROR_INVALID_VALUE,
                "a node needs a condition of its own, made for its graph");
        require_at_end(graph, dependencies, edges, count);
        Work work{"a conditional node", {}};
        work.conditional = std::make_shared<Conditional>(
            Conditional{given.handle, given.type == CU_GRAPH_COND_TYPE_WHILE});
        graph.chain().push_back(work);
        *node = last_node(graph);
        given.phGraph_out = &graph.bodies.emplace_back();
        Graphs::create(given.phGraph_out, {graph.context, {}, {}, {}, work.conditional});
    });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph handle,
                                     unsigned long long flags) {
    return driver_call("cuGraphInstantiateWithFlags", [&] {
        const Graph& graph = Graphs::get(handle);
        require_owner(graph.context, "the graph");
        require(flags == 0, CUDA_ERROR_INVALID_VALUE, "flags are not simulated");
        require(!graph.owner, CUDA_ERROR_INVALID_VALUE, "the graph is a conditional node's body");
        for (const auto& [condition, is_used] : graph.conditions)
            require(is_used, CUDA_ERROR_INVALID_VALUE, "a condition has no node");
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
        // Without a default value, a condition starts undefined. This one shows that.
        const auto conditions = std::make_shared<std::map<uint64_t, uint32_t>>();
        for (const auto& condition : graph.conditions)
            (*conditions)[condition.first] = 1;
        for (size_t k = 0; k < graph.nodes.size(); ++k) {
            Work node = graph.nodes[k];
            node.conditions = conditions;
            stream.submit(node);
            counter("graph_kernels") += node.is_kernel;
            counter("programmatic_edges") +=
                node.is_launched_ahead && k > 0 && graph.nodes[k - 1].is_kernel;
        }
        ++counter("graph_launches");
    });
}

CUresult cuGraphDestroy(CUgraph handle) {
    return driver_call("cuGraphDestroy", [&] {
        require(!Graphs::get(handle).owner, CUDA_ERROR_INVALID_VALUE, "a body belongs to its node");
        destroy(handle);
    });
}

CUresult cuGraphExecDestroy(CUgraphExec handle) {
    return driver_call("cuGraphExecDestroy", [&] { ExecutableGraphs::destroy(handle); });
}
