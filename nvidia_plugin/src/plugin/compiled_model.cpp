#include "plugin/compiled_model.hpp"

#include "plugin/async_request.hpp"
#include "plugin/errors.hpp"
#include "plugin/infer_request.hpp"

namespace ov::nvidia_gpu {

CompiledModel::CompiledModel(SavedModel source, const std::shared_ptr<const ov::IPlugin>& plugin,
                             const std::shared_ptr<RemoteContext>& context)
    // Callbacks have a thread of their own, so that a slow one does not hold up a stream.
    : ICompiledModel(source.model, plugin, {context},
                     std::make_shared<ThreadPool>(source.config.streams()),
                     std::make_shared<ThreadPool>(1)),
      context(context), name_(source.model->get_friendly_name()), config_(source.config),
      variables_(variables_of(*source.model)),
      specializations_(std::move(source), context->device) {}

std::vector<ov::ProfilingInfo> CompiledModel::infer(Call& call) const {
    const cuda::MemoryAccount::Scope charged(specializations_.account());
    const std::shared_ptr<Executable> executable = specializations_.infer(call);
    std::vector<ov::ProfilingInfo> profile;
    if (!config_.profiling)
        return profile;

    const std::lock_guard lock(profile_mutex_);
    if (std::exchange(profiled_, executable->program).lock() != executable->program) {
        mean_microseconds_.assign(call.profile.size(), 0);
        profiled_runs_.assign(call.profile.size(), 0);
    }
    const auto stood_aside = [&](size_t position) { return call.profile[position].stood_aside; };
    for (const StepDescription& step : describe_steps(*executable->program, stood_aside)) {
        const Timing& timing = call.profile[step.position];
        const double microseconds = timing.milliseconds * 1e3;
        double& mean = mean_microseconds_[step.position];
        if (step.launch == 0)
            mean += (microseconds - mean) / ++profiled_runs_[step.position];
        ov::ProfilingInfo& info = profile.emplace_back();
        info.status =
            timing.ran ? ov::ProfilingInfo::Status::EXECUTED : ov::ProfilingInfo::Status::NOT_RUN;
        info.real_time = std::chrono::microseconds(std::lround(microseconds / step.launches));
        info.node_name = step.name;
        info.exec_type = timing.implementation;
        info.node_type = step.layer_type;
    }
    return profile;
}

std::shared_ptr<ov::IAsyncInferRequest> CompiledModel::create_infer_request() const {
    return guarded("Making a request", [&] {
        const auto request = std::static_pointer_cast<InferRequest>(create_sync_infer_request());
        const auto wrapper =
            AsyncRequest::make(request, get_task_executor(), get_callback_executor());
        wrapper->share(request->cancellation);
        return wrapper;
    });
}

void CompiledModel::export_model(std::ostream& stream) const {
    guarded("Exporting", [&] { save(stream, specializations_.snapshot(), *context->device); });
}

void CompiledModel::release_memory() {
    guarded("Releasing memory", [&] { specializations_.release_memory(); });
}

std::shared_ptr<const ov::Model> CompiledModel::get_runtime_model() const {
    cuda::check_not_forked();
    const std::shared_ptr<Executable> executable = specializations_.latest();
    if (!executable)
        OPENVINO_THROW("This model's steps depend on its inputs, and it has not run yet.");
    const std::lock_guard lock(profile_mutex_);
    const bool timed = profiled_.lock() == executable->program;
    const auto model = guarded("Describing the model", [&] {
        return runtime_model(*executable->program, inputs(),
                             timed ? mean_microseconds_ : std::vector<double>());
    });
    model->set_friendly_name(name_);
    return model;
}

void CompiledModel::set_property(const ov::AnyMap& properties) {
    if (!properties.empty())
        OPENVINO_THROW(properties.begin()->first,
                       " cannot be set on a compiled model. Pass it to compile_model.");
}

ov::Any CompiledModel::get_property(const std::string& name) const {
    cuda::check_not_forked();
    const std::map<std::string, ov::Any> facts{
        {ov::model_name.name(), name_},
        {ov::optimal_number_of_infer_requests.name(), config_.streams()},
        {ov::execution_devices.name(), std::vector{context->get_device_name()}},
        {ov::loaded_from_cache.name(), config_.loaded_from_cache},
        {number_of_cuda_graphs.name(), specializations_.graph_count()},
        {device_memory_in_use.name(), specializations_.account().in_use(cuda::Buffer::OnDevice)},
        {pinned_memory_in_use.name(), specializations_.account().in_use(cuda::Buffer::Pinned)},
    };
    if (const auto found = facts.find(name); found != facts.end())
        return found->second;
    if (const auto setting = config_.get(name))
        return *setting;
    return supported_or_unknown(name, ov::PropertyMutability::RO, facts);
}

std::shared_ptr<ov::IInferRequest> CompiledModel::create_sync_infer_request() const {
    return std::make_shared<InferRequest>(shared_from_this());
}

} // namespace ov::nvidia_gpu
