#pragma once

#include "plugin/config.hpp"
#include "plugin/openvino_interface.hpp"
#include "plugin/runtime_model.hpp"
#include "runtime/worker_pool.hpp"

namespace ov::nvidia_gpu {

class CompiledModel : public ov::ICompiledModel {
public:
    CompiledModel(const std::shared_ptr<const ov::Model>& model,
                  const std::shared_ptr<const ov::IPlugin>& plugin, const Config& config,
                  const std::shared_ptr<const cuda::Device>& device);

    void infer(const Call& call) const;
    std::vector<ov::ProfilingInfo> profile(const std::vector<float>& milliseconds) const;

    void export_model(std::ostream& stream) const override;
    std::shared_ptr<const ov::Model> get_runtime_model() const override;
    void set_property(const ov::AnyMap& properties) override;
    ov::Any get_property(const std::string& name) const override;

private:
    std::shared_ptr<ov::IInferRequest> create_sync_infer_request() const override;

    const std::string name_;
    const Config config_;
    const std::shared_ptr<const Program> program_;
    mutable WorkerPool workers_;

    mutable std::mutex profile_mutex_;
    /// For each step, over all profiled inferences.
    mutable std::vector<double> mean_microseconds_;
    mutable size_t profiled_runs_ = 0;
};

} // namespace ov::nvidia_gpu
