// cudnnBackendExecute: binds a variant pack to a plan.
#include "cudnn/engines.h"
#include "cudnn/library.h"
#include "driver/buffers.h"
#include "driver/stream.h"

using namespace sim;
using namespace sim::dnn;

namespace {

constexpr size_t workspace_alignment = 128;

std::map<int64_t, void*> addresses_by_uid(const Descriptor& pack) {
    const auto& uids = pack.integers(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
    const auto& pointers = pack.integers(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS);
    require(uids.size() == pointers.size(), bad_param, "the variant pack has ", uids.size(),
            " ids and ", pointers.size(), " pointers");
    std::map<int64_t, void*> addresses;
    for (size_t i = 0; i < uids.size(); ++i)
        require(addresses.emplace(uids[i], reinterpret_cast<void*>(pointers[i])).second, bad_param,
                "the variant pack repeats the id ", uids[i]);
    return addresses;
}

Buffers buffers_of(const Descriptor& plan, const Descriptor& pack,
                   const std::map<int64_t, void*>& addresses) {
    const auto buffer = [&](const char* name, const Tensor& tensor) {
        require(addresses.count(tensor.uid), bad_param, "the variant pack lacks tensor ",
                tensor.uid);
        return Buffer{name, addresses.at(tensor.uid), tensor.channels_last().span_bytes(),
                      static_cast<size_t>(tensor.alignment)};
    };
    const Name workspace = CUDNN_ATTR_VARIANT_PACK_WORKSPACE;
    Buffers buffers{{},
                    buffer("the output tensor", plan.graph->output()),
                    {"the workspace",
                     reinterpret_cast<void*>(pack.has(workspace) ? pack.integer(workspace) : 0),
                     static_cast<size_t>(plan.engine->workspace_bytes), workspace_alignment}};
    for (const Tensor& tensor : plan.graph->inputs())
        buffers.inputs.push_back(buffer("an input tensor", tensor));
    require(addresses.size() == buffers.inputs.size() + 1 + bool(plan.graph->attention), bad_param,
            "the variant pack holds a tensor that is virtual or not in the graph");
    return buffers;
}

} // namespace

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan_handle,
                                  cudnnBackendDescriptor_t pack_handle) {
    return call("cudnnBackendExecute", [&] {
        const Library& library = Libraries::get(handle);
        require_owner(library.context, "the cuDNN handle");
        const auto& plan =
            finalized_descriptor(plan_handle, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
        const auto& pack = finalized_descriptor(pack_handle, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
        const auto addresses = addresses_by_uid(pack);
        const Buffers buffers = buffers_of(plan, pack, addresses);
        buffers.check(bad_param, CUDNN_STATUS_BAD_PARAM_MISALIGNED_POINTER);
        if (const auto& attention = plan.graph->attention) {
            const float factor = *static_cast<const float*>(addresses.at(attention->scale.uid));
            const auto attend = [buffers, addresses, attention, factor] {
                buffers.touch_all();
                attention->run(addresses, factor);
            };
            return usable_stream(library.stream)
                .submit({"cudnnBackendExecute", attend, attention_time(attention->operations())},
                        "library_calls");
        }
        const auto run = [buffers, addresses, graph = plan.graph, engine = plan.engine] {
            buffers.touch_all();
            engine->run(*graph, addresses);
        };
        const Convolution& geometry = plan.graph->convolution->geometry;
        double depth = geometry.x_channels / geometry.groups,
               results = geometry.batch * geometry.y_channels;
        for (const Convolution::Axis& axis : geometry.axes) {
            depth *= axis.window;
            results *= axis.y;
        }
        const double weight_bytes =
            depth * geometry.y_channels * size_of(plan.graph->output().element);
        usable_stream(library.stream)
            .submit({"cudnnBackendExecute", run,
                     buffers.time(weight_bytes, depth, results, plan.engine->rank)},
                    "library_calls");
    });
}
