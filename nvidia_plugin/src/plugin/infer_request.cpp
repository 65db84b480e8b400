#include "plugin/infer_request.hpp"

#include <openvino/op/util/op_types.hpp>

#include "plugin/compiled_model.hpp"
#include "plugin/errors.hpp"

namespace ov::nvidia_gpu {
namespace {

using Port = InferRequest::Port;

const CompiledModel& ours(const std::shared_ptr<const ov::ICompiledModel>& model) {
    return static_cast<const CompiledModel&>(*model);
}

std::string name_of(const Port& port) {
    return port.get_names().empty() ? port.get_node()->get_friendly_name() : port.get_any_name();
}

std::vector<ov::Tensor> tensors_for(const std::vector<Port>& ports,
                                    const ov::Allocator& allocator) {
    std::vector<ov::Tensor> tensors;
    for (const Port& port : ports) {
        const ov::PartialShape& declared = port.get_partial_shape();
        ov::Shape shape{0};
        if (declared.rank().is_static()) {
            shape.clear();
            for (const ov::Dimension& extent : declared)
                shape.push_back(extent.is_static() ? extent.get_length() : 0);
        }
        tensors.emplace_back(port.get_element_type(), shape, allocator);
    }
    return tensors;
}

void check_tensor(const Port& port, const ov::Tensor& tensor, bool is_input) {
    const char* side = is_input ? "Input '" : "Output '";
    if (tensor.get_element_type() != port.get_element_type())
        OPENVINO_THROW(side, name_of(port), "' has the type ", port.get_element_type(),
                       ", and the tensor for it has ", tensor.get_element_type(), ".");
    // A dynamic output is resized, so its tensor may start with any shape.
    const ov::PartialShape& declared = port.get_partial_shape();
    if ((is_input || declared.is_static()) && !declared.compatible(tensor.get_shape()))
        OPENVINO_THROW(side, name_of(port), "' has the shape ", declared,
                       ", and the tensor for it has ", tensor.get_shape(), ".");
}

} // namespace

InferRequest::InferRequest(std::shared_ptr<const ov::ICompiledModel> model)
    : model_(std::move(model)), inputs_(tensors_for(model_->inputs(), ours(model_).allocator())),
      outputs_(tensors_for(model_->outputs(), ours(model_).allocator())),
      states_(ours(model_).new_states()) {}

void InferRequest::infer() {
    // A request may have waited in the queue. Once it has started, only a loop asks again.
    cancellation.check();
    guarded("Inference", [&] {
        // OpenVINO has called `check_tensors` by now.
        Call call = prepare_call();
        profile_ = ours(model_).infer(call);
        given_shapes_ = each(outputs_, [](const ov::Tensor& tensor) { return tensor.get_shape(); });
    });
}

Call InferRequest::prepare_call() {
    for (auto& entry : batches_)
        entry.second.gather();
    std::set<CUstream> user_streams;
    const auto on_device = [&](const ov::Tensor& tensor) {
        RemoteTensor* remote =
            RemoteTensor::from(*ov::get_tensor_impl(tensor).object, *ours(model_).context);
        if (remote && remote->user_stream)
            user_streams.insert(*remote->user_stream);
        return remote;
    };
    Call call;
    call.states = states_.get();
    call.cancellation = &cancellation;
    for (const ov::Tensor& tensor : inputs_)
        if (const RemoteTensor* remote = on_device(tensor))
            call.inputs.emplace_back(
                DeviceTensor{remote->get_shape(), remote->address(), remote->get_byte_size()});
        else
            call.inputs.emplace_back(tensor);
    for (const ov::Tensor& tensor : outputs_)
        if (RemoteTensor* remote = on_device(tensor))
            call.outputs.emplace_back(
                DeviceOutput{{remote->get_shape(), remote->address(), remote->get_byte_size()},
                             [remote](const ov::Shape& shape) {
                                 remote->set_shape(shape);
                                 return remote->address();
                             }});
        else
            call.outputs.emplace_back(tensor);
    call.order = [user_streams](CUstream stream) {
        for (const CUstream user_stream : user_streams)
            cuda::order_after(user_stream, stream);
    };
    return call;
}

InferRequest::TensorPtr InferRequest::get_tensor(const Port& port) const {
    const Slot slot = find(port);
    return ov::get_tensor_impl((slot.is_input ? inputs_ : outputs_)[slot.position]);
}

void InferRequest::set_tensor(const Port& port, const TensorPtr& tensor) {
    put(find(port), ov::make_tensor(tensor));
}

std::vector<InferRequest::TensorPtr> InferRequest::get_tensors(const Port& port) const {
    const Slot slot = find(port);
    const auto batch = slot.is_input ? batches_.find(slot.position) : batches_.end();
    return batch == batches_.end() ? std::vector<TensorPtr>() : batch->second.items();
}

void InferRequest::set_tensors(const Port& port, const std::vector<TensorPtr>& tensors) {
    if (tensors.size() == 1)
        return set_tensor(port, tensors[0]);
    const Slot slot = find(port);
    if (!slot.is_input)
        OPENVINO_THROW("set_tensors is for inputs, and '", name_of(port), "' is an output.");
    guarded("set_tensors", [&] {
        Batch batch(get_inputs()[slot.position], tensors, ours(model_).context);
        put(slot, batch.whole());
        batches_.emplace(slot.position, std::move(batch));
    });
}

void InferRequest::put(Slot slot, const ov::Tensor& tensor) {
    check_tensor((slot.is_input ? get_inputs() : get_outputs())[slot.position], tensor,
                 slot.is_input);
    RemoteTensor::from(*ov::get_tensor_impl(tensor).object, *ours(model_).context);
    (slot.is_input ? inputs_ : outputs_)[slot.position] = tensor;
    if (slot.is_input)
        batches_.erase(slot.position);
}

void InferRequest::check_tensors() const {
    for (size_t k = 0; k < inputs_.size(); ++k)
        check_tensor(get_inputs()[k], inputs_[k], true);
    for (size_t k = 0; k < outputs_.size(); ++k)
        if (given_shapes_.empty() || outputs_[k].get_shape() != given_shapes_[k])
            check_tensor(get_outputs()[k], outputs_[k], false);
}

InferRequest::Slot InferRequest::find(const Port& port) const {
    // Callers may name a port of the original model, or of a meta-device's copy of it.
    const auto same_node = [&](const Port& own) { return own == port; };
    const auto same_friendly_name = [&](const Port& own) {
        return own.get_node()->get_friendly_name() == port.get_node()->get_friendly_name() &&
               (port.get_names().empty() || own.get_names() == port.get_names());
    };
    const auto shared_name = [&](const Port& own) {
        return any_of(port.get_names(),
                      [&](const std::string& name) { return own.get_names().count(name); });
    };
    const bool is_input = ov::op::util::is_parameter(port.get_node());
    const std::vector<Port>& ports = is_input ? get_inputs() : get_outputs();
    auto found = std::find_if(ports.begin(), ports.end(), same_node);
    if (found == ports.end())
        found = std::find_if(ports.begin(), ports.end(), same_friendly_name);
    if (found == ports.end())
        found = std::find_if(ports.begin(), ports.end(), shared_name);
    if (found == ports.end())
        OPENVINO_THROW("The model has no ", is_input ? "input" : "output", " '", name_of(port),
                       "'.");
    return {is_input, size_t(found - ports.begin())};
}

} // namespace ov::nvidia_gpu
