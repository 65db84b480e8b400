#pragma once

#include "plugin/batch.hpp"
#include "plugin/variable_state.hpp"
#include "runtime/cancellation.hpp"

namespace ov::nvidia_gpu {

struct Call;

/// Starts with host tensors only, so that making one for each call costs nothing on the device.
class InferRequest : public ov::IInferRequest {
public:
    using Port = ov::Output<const ov::Node>;
    using TensorPtr = ov::SoPtr<ov::ITensor>;

    explicit InferRequest(std::shared_ptr<const ov::ICompiledModel> model);

    void infer() override;
    std::vector<ov::ProfilingInfo> get_profiling_info() const override { return profile_; }
    TensorPtr get_tensor(const Port& port) const override;
    void set_tensor(const Port& port, const TensorPtr& tensor) override;
    std::vector<TensorPtr> get_tensors(const Port& port) const override;
    void set_tensors(const Port& port, const std::vector<TensorPtr>& tensors) override;
    std::vector<ov::SoPtr<ov::IVariableState>> query_state() const override {
        return states_.handles();
    }
    const std::shared_ptr<const ov::ICompiledModel>& get_compiled_model() const override {
        return model_;
    }
    const std::vector<Port>& get_inputs() const override { return model_->inputs(); }
    const std::vector<Port>& get_outputs() const override { return model_->outputs(); }
    void check_tensors() const override;

    /// The asynchronous request that owns this one sets it up.
    Cancellation cancellation;

private:
    struct Slot {
        bool is_input;
        size_t position;
    };

    Slot find(const Port& port) const;
    void put(Slot slot, const ov::Tensor& tensor);
    Call prepare_call();

    const std::shared_ptr<const ov::ICompiledModel> model_;
    std::vector<ov::Tensor> inputs_;
    std::vector<ov::Tensor> outputs_;
    /// Those of the last results, which are right even where the model declares others.
    std::vector<ov::Shape> given_shapes_;
    RequestStates states_;
    /// By input position. The input's tensor is then the batch's whole.
    std::map<size_t, Batch> batches_;
    std::vector<ov::ProfilingInfo> profile_;
};

} // namespace ov::nvidia_gpu
