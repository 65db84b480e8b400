#pragma once

#include "plugin/engines.hpp"
#include "plugin/openvino_interface.hpp"
#include "plugin/runtime_model.hpp"

namespace ov::nvidia_gpu {

class CompiledModel : public ov::ICompiledModel {
public:
    CompiledModel(const std::shared_ptr<const ov::Model>& model,
                  const std::shared_ptr<const ov::IPlugin>& plugin, const Config& config,
                  const std::shared_ptr<const cuda::Device>& device);

    /// Gives the time of each step, if profiling is on.
    std::vector<ov::ProfilingInfo> infer(Call& call) const;

    void export_model(std::ostream& stream) const override;
    std::shared_ptr<const ov::Model> get_runtime_model() const override;
    void set_property(const ov::AnyMap& properties) override;
    ov::Any get_property(const std::string& name) const override;

private:
    std::shared_ptr<ov::IInferRequest> create_sync_infer_request() const override;

    const std::string name_;
    const Config config_;
    mutable Engines engines_;

    mutable std::mutex profile_mutex_;
    /// For each step of one program, over all its profiled inferences.
    mutable std::weak_ptr<const Program> profiled_;
    mutable std::vector<double> mean_microseconds_;
    mutable size_t profiled_runs_ = 0;
};

} // namespace ov::nvidia_gpu
