// The life of a backend descriptor: create, set, finalize, get and destroy.
#include "core/files.h"
#include "cudnn/engines.h"
#include "cudnn/library.h"

#include <algorithm>

using namespace sim;
using namespace sim::dnn;

namespace {

void require_current_library(const Descriptor& descriptor, Name name) {
    const auto handle = reinterpret_cast<const void*>(descriptor.integer(name));
    require_owner(Libraries::get(handle).context, "the cuDNN handle");
}

void finalize_plan(Descriptor& plan) {
    require_current_library(plan, CUDNN_ATTR_EXECUTION_PLAN_HANDLE);
    const Descriptor& config = plan.child(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG);
    plan.graph = config.graph;
    plan.engine = config.engine;
    if (plan.engine->compiles_at_run_time()) {
        ++counter("programs_compiled");
        ++counter("kernels_compiled");
    }
    const bool strict = plan.graph->output().element == Element::f32 &&
                        !plan.engine->has(CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
    record("graphs",
           text(R"({"strict":)", strict ? "true" : "false", R"(,"compiles":)",
                plan.graph->attention ? "true" : "false", R"(,"graph":)", plan.graph->json, '}'));
}

void finalize(Descriptor& descriptor) {
    descriptor.require_complete();
    switch (descriptor.kind) {
    case CUDNN_BACKEND_TENSOR_DESCRIPTOR:
        Tensor{descriptor};
        return;
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR:
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR:
        ConvolutionOperation{descriptor};
        return;
    case CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR:
        AttentionOperation{descriptor};
        return;
    case CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR:
        PointwiseOperation{descriptor};
        return;
    case CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR:
        require_current_library(descriptor, CUDNN_ATTR_OPERATIONGRAPH_HANDLE);
        descriptor.graph = std::make_shared<Graph>(descriptor);
        return;
    case CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR:
        descriptor.graph = descriptor.child(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH).graph;
        return;
    case CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR:
        return finalize_plan(descriptor);
    case CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR:
    case CUDNN_BACKEND_POINTWISE_DESCRIPTOR:
    case CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR:
        return;
    default:
        violate(CUDNN_STATUS_NOT_SUPPORTED, "finalizing a descriptor of type ", descriptor.kind,
                " is not simulated");
    }
}

// The caller's side of cudnnBackendGetAttribute.
struct Reply {
    Type type;
    int64_t capacity;
    int64_t* count;
    void* elements;

    // With a capacity of 0, the caller asks how many there are.
    size_t begin(Type expected, int64_t available) const {
        require(type == expected, CUDNN_STATUS_BAD_PARAM_ATTRIBUTE_TYPE, "wrong attribute type");
        require(capacity >= 0 && (elements || capacity == 0), bad_param, "the array is null");
        if (count)
            *count = capacity == 0 ? available : std::min(capacity, available);
        return std::min(capacity, available);
    }

    template <class T> void values(Type expected, const std::vector<T>& all) const {
        std::copy_n(all.begin(), begin(expected, all.size()), static_cast<T*>(elements));
    }

    // Fills descriptors that the caller has created.
    void engines(Kind kind, const Descriptor& source, const std::vector<const Engine*>& all) const {
        const size_t filled = begin(CUDNN_TYPE_BACKEND_DESCRIPTOR, all.size());
        for (size_t i = 0; i < filled; ++i) {
            Descriptor& target = Descriptors::get(static_cast<void**>(elements)[i]);
            require(target.kind == kind, CUDNN_STATUS_BAD_PARAM_DESCRIPTOR_TYPE,
                    "the result needs descriptors of type ", kind);
            target = {kind, true, {}, source.graph, all[i]};
        }
    }
};

void get(const void* handle, Name name, const Reply& reply) {
    const auto as = [&](Kind kind) -> const Descriptor& {
        return finalized_descriptor(handle, kind);
    };
    switch (name) {
    case CUDNN_ATTR_ENGINEHEUR_RESULTS: {
        const Descriptor& heuristics = as(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
        const int64_t mode = heuristics.integer(CUDNN_ATTR_ENGINEHEUR_MODE);
        return reply.engines(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, heuristics,
                             engines_for(*heuristics.graph, mode));
    }
    case CUDNN_ATTR_ENGINECFG_ENGINE: {
        const Descriptor& config = as(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
        return reply.engines(CUDNN_BACKEND_ENGINE_DESCRIPTOR, config, {config.engine});
    }
    case CUDNN_ATTR_ENGINE_NUMERICAL_NOTE:
        return reply.values(CUDNN_TYPE_NUMERICAL_NOTE,
                            as(CUDNN_BACKEND_ENGINE_DESCRIPTOR).engine->numerical_notes);
    case CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE:
        return reply.values(CUDNN_TYPE_BEHAVIOR_NOTE,
                            as(CUDNN_BACKEND_ENGINE_DESCRIPTOR).engine->behavior_notes);
    case CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE:
        return reply.values<int64_t>(
            CUDNN_TYPE_INT64,
            {as(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR).engine->workspace_bytes});
    default:
        violate(CUDNN_STATUS_NOT_SUPPORTED, "getting attribute ", name, " is not simulated");
    }
}

} // namespace

cudnnStatus_t cudnnBackendCreateDescriptor(Kind kind, cudnnBackendDescriptor_t* handle) {
    return call("cudnnBackendCreateDescriptor", [&] { Descriptors::create(handle, {kind}); });
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t handle) {
    return call("cudnnBackendDestroyDescriptor", [&] { Descriptors::destroy(handle); });
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t handle, Name name, Type type,
                                       int64_t count, const void* elements) {
    return call("cudnnBackendSetAttribute",
                [&] { Descriptors::get(handle).set(name, type, count, elements); });
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t handle) {
    return call("cudnnBackendFinalize", [&] {
        Descriptor& descriptor = Descriptors::get(handle);
        require(!descriptor.finalized, bad_param, "the descriptor is already finalized");
        finalize(descriptor);
        descriptor.finalized = true;
    });
}

cudnnStatus_t cudnnBackendGetAttribute(const cudnnBackendDescriptor_t handle, Name name, Type type,
                                       int64_t capacity, int64_t* count, void* elements) {
    return call("cudnnBackendGetAttribute",
                [&] { get(handle, name, {type, capacity, count, elements}); });
}
