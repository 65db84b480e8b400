#include "cudnn/graph.h"

#include <algorithm>
#include <set>

namespace sim::dnn {
namespace {

constexpr auto unsupported = CUDNN_STATUS_NOT_SUPPORTED_GRAPH_PATTERN;

const auto& operations_of(const Descriptor& graph) {
    return graph.attributes.at(CUDNN_ATTR_OPERATIONGRAPH_OPS).children;
}

const Descriptor& only_convolution(const Descriptor& graph) {
    std::vector<const Descriptor*> found;
    for (const auto& operation : operations_of(graph)) {
        if (is_convolution(*operation))
            found.push_back(operation.get());
        else
            require(operation->kind == CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR,
                    CUDNN_STATUS_BAD_PARAM_DESCRIPTOR_TYPE, "OPS takes operation descriptors");
    }
    require(found.size() == 1, unsupported, "only graphs with one convolution are simulated");
    return *found[0];
}

PointwiseOperation consumer_of(const Tensor& result, const Descriptor& graph) {
    require(result.is_virtual, unsupported, "intermediate tensor ", result.uid, " is not virtual");
    for (const auto& descriptor : operations_of(graph)) {
        if (is_convolution(*descriptor))
            continue;
        PointwiseOperation operation(*descriptor);
        if (operation.b && operation.b->uid == result.uid)
            std::swap(operation.x, *operation.b);
        if (operation.x.uid != result.uid)
            continue;
        require(operation.x.shape == result.shape && operation.y.shape == result.shape &&
                    operation.x.element == result.element,
                bad_param, "tensor ", result.uid, " changes its shape or type along the graph");
        return operation;
    }
    violate(unsupported, "no operation reads tensor ", result.uid);
}

bool is_bias(const Tensor& tensor, const Tensor& result) {
    std::vector<int64_t> shape(result.shape.size(), 1);
    shape[1] = result.shape[1];
    return tensor.shape == shape;
}

} // namespace

Graph::Graph(const Descriptor& descriptor) : json(descriptor.json()) {
    const auto& operations = operations_of(descriptor);
    if (operations.size() == 1 &&
        operations[0]->kind == CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR) {
        attention.emplace(*operations[0]);
        return;
    }
    convolution.emplace(only_convolution(descriptor));
    while (epilogue.size() + 1 < operations_of(descriptor).size())
        epilogue.push_back(consumer_of(output(), descriptor));

    std::set<int64_t> uids{convolution->output().uid};
    const auto require_unique = [&](const Tensor& tensor) {
        require(uids.insert(tensor.uid).second, bad_param, "two tensors have the id ", tensor.uid);
    };
    for (const PointwiseOperation& operation : epilogue)
        require_unique(operation.y);
    for (const Tensor& tensor : inputs()) {
        require_unique(tensor);
        require(!tensor.is_virtual, bad_param, "nothing computes virtual tensor ", tensor.uid);
    }
    require(!output().is_virtual, bad_param, "the graph's result is virtual");
}

std::vector<Tensor> Graph::inputs() const {
    if (attention)
        return {attention->q, attention->k, attention->v};
    std::vector<Tensor> tensors{convolution->input(), convolution->w};
    for (const PointwiseOperation& operation : epilogue)
        if (operation.b)
            tensors.push_back(*operation.b);
    return tensors;
}

// These are the convolution alone, and forward with [a residual,] a bias [and ReLU] in that order.
// The residual has the strides of the result.
bool Graph::has_precompiled_engines() const {
    if (attention)
        return false;
    for (const Tensor& tensor : inputs())
        if (tensor.element != output().element)
            return false;
    for (const PointwiseOperation& operation : epilogue)
        if (!operation.computes_in_f32 || operation.x.element != Element::f32)
            return false;
    if (!convolution->computes_in_f32 || (convolution->backward && !epilogue.empty()))
        return false;
    if (epilogue.empty())
        return true;
    const size_t additions = epilogue.size() - (epilogue.back().mode == CUDNN_POINTWISE_RELU_FWD);
    const auto& last = additions > 0 ? epilogue[additions - 1].b : std::nullopt;
    const auto& first = epilogue[0].b;
    const bool has_residual = additions == 2 && first && first->shape == output().shape &&
                              first->channels_last().strides == output().channels_last().strides;
    return last && is_bias(*last, output()) && (additions == 1 || has_residual);
}

} // namespace sim::dnn
