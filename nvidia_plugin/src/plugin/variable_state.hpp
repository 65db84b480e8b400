// A request's states, as OpenVINO hands them to users.
#pragma once

#include "plugin/openvino_interface.hpp"
#include "runtime/state/states.hpp"

namespace ov::nvidia_gpu {

std::vector<VariableInfo> variables_of(const ov::Model& model);

class RequestStates {
public:
    RequestStates(const std::vector<VariableInfo>& variables,
                  const std::shared_ptr<const cuda::Device>& device);

    /// Null for a model without variables.
    States* get() const { return states_.get(); }
    const std::vector<ov::SoPtr<ov::IVariableState>>& handles() const { return handles_; }

private:
    std::shared_ptr<States> states_;
    std::vector<ov::SoPtr<ov::IVariableState>> handles_;
};

} // namespace ov::nvidia_gpu
