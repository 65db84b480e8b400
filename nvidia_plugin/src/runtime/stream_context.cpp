#include "runtime/stream_context.hpp"

#include "runtime/control_runner.hpp"

namespace ov::nvidia_gpu {
namespace {

void copy_out(const Outcome& result, ov::Tensor& tensor) {
    if (tensor.get_shape() != result.shape)
        tensor.set_shape(result.shape);
    if (result.bytes == 0)
        return;
    if (is_dense(tensor) && !result.is_large())
        std::copy_n(result.staged, result.bytes, static_cast<char*>(tensor.data()));
    else if (is_dense(tensor))
        copy_in_chunks(static_cast<char*>(tensor.data()), result.staged, result.bytes);
    else
        ov::Tensor(tensor.get_element_type(), result.shape, result.staged).copy_to(tensor);
}

bool overlap(const Argument& input, const DeviceTensor& other) {
    const auto* own = std::get_if<DeviceTensor>(&input);
    return own && own->address < other.address + other.bytes &&
           other.address < own->address + own->bytes;
}

/// A tensor with gaps counts as sharing memory with any other.
bool may_overlap(const Argument& input, const ov::Tensor& other) {
    const auto* own = std::get_if<ov::Tensor>(&input);
    if (!own || own->get_size() == 0)
        return false;
    const auto start = [](const ov::Tensor& tensor) {
        return static_cast<const char*>(tensor.data());
    };
    return !is_dense(*own) || (start(*own) < start(other) + other.get_byte_size() &&
                               start(other) < start(*own) + own->get_byte_size());
}

} // namespace

bool StreamContext::receive(const Outcome& result, ov::Tensor& tensor, const Call& call) {
    // An input may still be on its way, and is needed again after an overflow.
    const auto is_apart = [&] {
        return tensor.get_size() == 0 ||
               !any_of(call.inputs, [&](auto& input) { return may_overlap(input, tensor); });
    };
    if (tensor.get_shape() != result.shape && is_apart())
        tensor.set_shape(result.shape);
    const bool direct = tensor.get_shape() == result.shape && is_dense(tensor) && is_apart() &&
                        pool_.pin(tensor.data(), result.bytes);
    CUDA_CALL(cuMemcpyDtoHAsync, direct ? tensor.data() : result.staged, result.address,
              result.bytes, stream_.get());
    return direct;
}

Targets StreamContext::choose_places(Call& call) {
    Targets targets;
    std::vector<DeviceTensor*> tensors;
    for (Argument& input : call.inputs)
        tensors.push_back(std::get_if<DeviceTensor>(&input));
    for (auto& output : call.outputs) {
        auto* remote = std::get_if<DeviceOutput>(&output);
        tensors.push_back(remote ? &remote->tensor : nullptr);
        targets.push_back({!remote});
    }
    if (!any_of(tensors, [](const DeviceTensor* tensor) { return tensor; }))
        return targets;
    const auto addresses =
        each(tensors, [](const DeviceTensor* tensor) { return tensor ? tensor->address : 0; });
    int* const visits = visits_.find(addresses);
    const bool repeats =
        (visits ? * visits = std::min(*visits + 1, 3) : visits_.insert(addresses, 1)) == 3;
    for (size_t k = 0; k < tensors.size(); ++k) {
        if (!tensors[k])
            continue;
        // Inputs may share memory with each other.
        const auto others = part(tensors, k < call.inputs.size() ? call.inputs.size() : 0);
        tensors[k]->stays = repeats && tensors[k]->bytes != 0 &&
                            tensors[k]->address % tensor_alignment == 0 &&
                            !any_of(others, [&](const DeviceTensor* other) {
                                return other && other != tensors[k] && overlap(*other, *tensors[k]);
                            });
        if (tensors[k]->stays && k >= call.inputs.size())
            targets[k - call.inputs.size()].place = *tensors[k];
    }
    return targets;
}

void StreamContext::infer(Call& call) {
    Targets targets = choose_places(call);
    const std::vector<Outcome>* results = nullptr;
    stream_.cancellation = call.cancellation;
    Stream::LoopFlags* const flags = stream_.loop_flags();
    const auto unwatch = [](Cancellation* cancellation) { cancellation->watch(nullptr); };
    const std::unique_ptr<Cancellation, decltype(unwatch)> watched(
        flags ? call.cancellation : nullptr, unwatch);
    if (flags) {
        *flags = {};
        watched->watch(&flags->cancelled);
        watched->check();
    }
    stream_.finish([&] {
        if (call.order)
            call.order(stream_.get());
        results = call.states
                      ? &call.states->run(*program_, execution_, stream_, call.inputs, targets)
                      : &execution_.run(call.inputs, targets);
        for (size_t k = 0; k < targets.size(); ++k)
            if (const auto* remote = std::get_if<DeviceOutput>(&call.outputs[k])) {
                const DeviceTensor target{
                    {}, remote->resize((*results)[k].shape), (*results)[k].bytes};
                if (target.address == (*results)[k].address)
                    continue;
                // An inference that overflows is repeated, and needs its inputs again.
                if (stream_.checks_range() &&
                    any_of(call.inputs, [&](auto& input) { return overlap(input, target); }))
                    stream_.finish([] {});
                copy_on_device(target.address, (*results)[k], stream_);
            } else if ((*results)[k].is_large()) {
                targets[k].is_on_host =
                    !receive((*results)[k], std::get<ov::Tensor>(call.outputs[k]), call);
            }
    });
    if (flags)
        watched->check();
    if (flags && flags->endless)
        OPENVINO_THROW(endless_loop);
    for (size_t k = 0; k < targets.size(); ++k)
        if (targets[k].is_on_host)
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
    try {
        stream_.finish([&] { execution_.warm_up(); });
    } catch (const Overflow&) {
        // Its inputs were zeros, and not the user's.
    }
    graph_count_ = execution_.graph_count();
}

} // namespace ov::nvidia_gpu
