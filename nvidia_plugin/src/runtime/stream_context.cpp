#include "runtime/stream_context.hpp"

#include <cstring>

namespace ov::nvidia_gpu {
namespace {

void copy_out(const Outcome& result, ov::Tensor& tensor) {
    if (tensor.get_shape() != result.shape)
        tensor.set_shape(result.shape);
    if (result.bytes == 0)
        return;
    if (tensor.get_element_type().bitwidth() < 8 || tensor.is_continuous())
        std::memcpy(tensor.data(), result.staged, result.bytes);
    else
        ov::Tensor(tensor.get_element_type(), result.shape, result.staged).copy_to(tensor);
}

} // namespace

void StreamContext::infer(Call& call) {
    std::vector<bool> to_host;
    for (const auto& output : call.outputs)
        to_host.push_back(std::holds_alternative<ov::Tensor>(output));
    const std::vector<Outcome>* results = nullptr;
    stream_.finish([&] {
        if (call.order)
            call.order(stream_.get());
        results = call.states
                      ? &call.states->run(*program_, execution_, stream_, call.inputs, to_host)
                      : &execution_.run(call.inputs, to_host);
        for (size_t k = 0; k < to_host.size(); ++k)
            if (const auto* place = std::get_if<DeviceOutput>(&call.outputs[k]))
                copy_on_device((*place)((*results)[k].shape), (*results)[k], stream_);
    });
    for (size_t k = 0; k < to_host.size(); ++k)
        if (to_host[k])
            copy_out((*results)[k], std::get<ov::Tensor>(call.outputs[k]));
    call.profile = execution_.profile();
    graph_count_ = execution_.graph_count();
    // Last, so that an inference that fails leaves the states as they were.
    if (call.states)
        call.states->commit();
}

void StreamContext::warm_up() {
    if (program_->graph->symbol_count != 0 || program_->segments.size() != 1)
        return;
    stream_.finish([&] { execution_.warm_up(); });
    graph_count_ = execution_.graph_count();
}

} // namespace ov::nvidia_gpu
