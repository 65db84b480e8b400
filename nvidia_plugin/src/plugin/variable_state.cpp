#include "plugin/variable_state.hpp"

#include "plugin/errors.hpp"

namespace ov::nvidia_gpu {
namespace {

class VariableState : public ov::IVariableState {
public:
    VariableState(const std::string& name, size_t position, std::shared_ptr<States> states,
                  std::shared_ptr<const cuda::Device> device)
        : IVariableState(name), position_(position), states_(std::move(states)),
          device_(std::move(device)) {}

    void reset() override { states_->reset(position_); }

    void set_state(const ov::SoPtr<ov::ITensor>& value) override {
        guarded("Setting a state", [&] { states_->set(position_, ov::make_tensor(value)); });
    }

    ov::SoPtr<ov::ITensor> get_state() const override {
        return guarded("Reading a state", [&] {
            const cuda::ContextScope scope(*device_);
            return ov::get_tensor_impl(states_->get(position_));
        });
    }

private:
    const size_t position_;
    const std::shared_ptr<States> states_;
    const std::shared_ptr<const cuda::Device> device_;
};

} // namespace

std::vector<VariableInfo> variables_of(const ov::Model& model) {
    std::vector<VariableInfo> list;
    for (const auto& variable : model.get_variables()) {
        const auto& info = variable->get_info();
        list.push_back({info.variable_id, info.data_type, info.data_shape});
    }
    // A variable may leave its type and shape to the operation that reads it.
    for (const auto& node : model.get_ops())
        if (const auto read = ov::as_type_ptr<ov::op::util::ReadValueBase>(node))
            for (VariableInfo& info : list)
                if (info.name == read->get_variable_id())
                    info = {info.name, read->get_output_element_type(0),
                            read->get_output_partial_shape(0)};
    return list;
}

RequestStates::RequestStates(const std::vector<VariableInfo>& variables,
                             const std::shared_ptr<const cuda::Device>& device) {
    if (!variables.empty())
        states_ = cuda::owned_on(device, std::make_unique<States>(variables));
    for (const VariableInfo& variable : variables)
        handles_.emplace_back(
            std::make_shared<VariableState>(variable.name, handles_.size(), states_, device));
}

} // namespace ov::nvidia_gpu
