#pragma once

#include "plugin/remote.hpp"
#include "plugin/runtime_model.hpp"
#include "plugin/specializations.hpp"
#include "plugin/variable_state.hpp"

namespace ov::nvidia_gpu {

class CompiledModel : public ov::ICompiledModel {
public:
    /// Keeps the model, for exports: nobody else may change it.
    CompiledModel(SavedModel source, const std::shared_ptr<const ov::IPlugin>& plugin,
                  const std::shared_ptr<RemoteContext>& context);

    /// Gives the time of each step, if profiling is on.
    std::vector<ov::ProfilingInfo> infer(Call& call) const;
    /// For the tensors of requests.
    ov::Allocator allocator() const { return specializations_.allocator(); }
    RequestStates new_states() const { return {variables_, context->device}; }

    std::shared_ptr<ov::IAsyncInferRequest> create_infer_request() const override;
    void export_model(std::ostream& stream) const override;
    std::shared_ptr<const ov::Model> get_runtime_model() const override;
    void set_property(const ov::AnyMap& properties) override;
    ov::Any get_property(const std::string& name) const override;
    void release_memory() override;

    const std::shared_ptr<const RemoteContext> context;

private:
    std::shared_ptr<ov::IInferRequest> create_sync_infer_request() const override;

    const std::string name_;
    const Config config_;
    const std::vector<VariableInfo> variables_;
    mutable Specializations specializations_;

    mutable std::mutex profile_mutex_;
    /// For each step of one program, over all its profiled inferences.
    mutable std::weak_ptr<const Program> profiled_;
    mutable std::vector<double> mean_microseconds_;
    mutable std::vector<size_t> profiled_runs_;
};

} // namespace ov::nvidia_gpu
