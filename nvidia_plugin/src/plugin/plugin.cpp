// The device as OpenVINO's core sees it, and the library's entry point.
#include <openvino/op/util/op_types.hpp>

#include "cuda/library.hpp"
#include "lowering/lower.hpp"
#include "plugin/compiled_model.hpp"
#include "plugin/errors.hpp"

namespace ov::nvidia_gpu {

const char* const release = OPENVINO_NVIDIA_VERSION;

namespace {

using CompiledPtr = std::shared_ptr<ov::ICompiledModel>;
using ContextPtr = ov::SoPtr<ov::IRemoteContext>;
using ModelPtr = std::shared_ptr<const ov::Model>;

std::vector<std::string> device_ids() {
    std::vector<std::string> ids;
    try {
        cuda::check_process();
        for (int k = 0, total = cuda::device_count(); k < total; ++k)
            ids.push_back(std::to_string(k));
    } catch (const std::exception&) {
        // AUTO and HETERO go on with other devices, and compiling for this one gives the reason.
    }
    return ids;
}

std::vector<std::string> capabilities(const cuda::Device& device) {
    namespace capability = ov::device::capability;
    std::vector<std::string> list{capability::FP32, capability::FP16, capability::INT8,
                                  capability::EXPORT_IMPORT};
    if (cuda::has_bf16_and_tf32(device.architecture))
        list.emplace_back(capability::BF16);
    return list;
}

/// The properties with the context's GPU as their device.
ov::AnyMap on_context(ov::AnyMap properties, const ContextPtr& context) {
    const auto* own = dynamic_cast<const RemoteContext*>(context.object.get());
    if (!own)
        OPENVINO_THROW("NVIDIA cannot use the remote context of another device.");
    properties[ov::device::id.name()] = own->device->ordinal;
    return properties;
}

std::set<const ov::Node*> refused_nodes(const ov::Model& model) {
    check_limits(model);
    std::set<const ov::Node*> refused;
    for (const Refusal& refusal : lower(model).refusals)
        refused.insert(refusal.node);
    return refused;
}

class Plugin : public ov::IPlugin {
public:
    using ov::IPlugin::compile_model;
    CompiledPtr compile_model(const ModelPtr& model, const ov::AnyMap& properties) const override {
        return guarded("Compiling", [&] {
            check_limits(*model);
            return compile({model->clone(), config_for(properties)});
        });
    }

    CompiledPtr compile_model(const ModelPtr& model, const ov::AnyMap& properties,
                              const ContextPtr& context) const override {
        return compile_model(model, on_context(properties, context));
    }

    CompiledPtr import_model(std::istream& stream, const ov::AnyMap& properties) const override {
        return guarded("Importing", [&] { return import(read_export(stream), properties); });
    }

    CompiledPtr import_model(const ov::Tensor& bytes, const ov::AnyMap& properties) const override {
        return guarded("Importing", [&] {
            Export exported = read_export(bytes);
            // The cache gives a mapped file. A user's tensor may only borrow its memory.
            if (exported.weights && !config_for(properties).loaded_from_cache) {
                const ov::Tensor copy(element::u8, exported.weights.get_shape());
                std::exchange(exported.weights, copy).copy_to(copy);
            }
            return import(exported, properties);
        });
    }

    CompiledPtr import_model(std::istream& stream, const ContextPtr& context,
                             const ov::AnyMap& properties) const override {
        return import_model(stream, on_context(properties, context));
    }

    CompiledPtr import_model(const ov::Tensor& bytes, const ContextPtr& context,
                             const ov::AnyMap& properties) const override {
        return import_model(bytes, on_context(properties, context));
    }

    /// A GPU has one context, on CUDA's primary one.
    ContextPtr create_context(const ov::AnyMap& properties) const override {
        for (const auto& property : properties)
            if (property.first != ov::device::id.name())
                throw_unknown_property(property.first, {ov::device::id.name()});
        return get_default_context(properties);
    }

    ContextPtr get_default_context(const ov::AnyMap& properties) const override {
        return {context(config_for(properties))};
    }

    ov::SupportedOpsMap query_model(const ModelPtr& model,
                                    const ov::AnyMap& properties) const override {
        const Config config = config_for(properties);
        ov::SupportedOpsMap supported;
        if (device_ids().empty())
            return supported;
        const auto refused = guarded("Querying a model", [&] { return refused_nodes(*model); });
        const auto runs = [&](const auto& port) { return !refused.count(port.get_node()); };
        const std::string name = context(config)->get_device_name();
        for (const auto& node : model->get_ops()) {
            // Inputs, constants and outputs go with their neighbours.
            bool wanted = !refused.count(node.get());
            if (ov::op::util::is_output(node)) {
                wanted &= runs(node->input_value(0));
            } else if (ov::op::util::is_constant(node) || ov::op::util::is_parameter(node)) {
                const auto users = node->get_output_target_inputs(0);
                wanted &= users.empty() || any_of(users, runs);
            }
            if (wanted)
                supported[node->get_friendly_name()] = name;
        }
        return supported;
    }

    void set_property(const ov::AnyMap& properties) override {
        const std::lock_guard lock(mutex_);
        const Config changed = config_.with(properties);
        // Settings for NVIDIA.1 arrive with its id. The id alone chooses the default GPU.
        if (properties.count(ov::device::id.name()) && properties.size() > 1) {
            for (const auto& [name, value] : properties)
                device_settings_[changed.device][name] = value;
            return;
        }
        config_ = changed;
        for (auto& own : device_settings_)
            for (const auto& property : properties)
                own.second.erase(property.first);
    }

    ov::Any get_property(const std::string& name, const ov::AnyMap& arguments) const override {
        ov::AnyMap choice;
        if (const auto id = arguments.find(ov::device::id.name()); id != arguments.end())
            choice.insert(*id);
        const Config config = config_for(choice);
        const auto in_use = [&](cuda::Buffer::Place place) {
            return cuda::memory_in_use(device(config)->ordinal, place);
        };
        const std::map<std::string, std::function<ov::Any()>> facts{
            {ov::available_devices.name(), device_ids},
            {ov::device::full_name.name(), [&] { return device(config)->name; }},
            {ov::device::architecture.name(),
             [&] { return "NVIDIA: sm_" + std::to_string(device(config)->architecture); }},
            {ov::device::type.name(), [] { return ov::device::Type::DISCRETE; }},
            {ov::device::capabilities.name(), [&] { return capabilities(*device(config)); }},
            {ov::range_for_streams.name(), [] { return std::tuple(1u, most_streams); }},
            {device_memory_in_use.name(), [&] { return in_use(cuda::Buffer::OnDevice); }},
            {pinned_memory_in_use.name(), [&] { return in_use(cuda::Buffer::Pinned); }},
        };
        if (const auto found = facts.find(name); found != facts.end())
            return found->second();
        if (const auto setting = config.get(name))
            return *setting;
        // What CACHE_DIR keeps exports apart by, so that each has kernels that fit.
        constexpr const char* target = "NVIDIA_KERNEL_TARGET";
        if (name == "INTERNAL_SUPPORTED_PROPERTIES")
            return std::vector<ov::PropertyName>{"CACHING_PROPERTIES", "CACHING_WITH_MMAP"};
        if (name == "CACHING_PROPERTIES")
            return std::vector<ov::PropertyName>{target, ov::hint::execution_mode.name(),
                                                 ov::hint::inference_precision.name(),
                                                 ov::hint::activations_scale_factor.name()};
        if (name == target)
            return kernel_target(*device(config));
        return supported_or_unknown(name, ov::PropertyMutability::RW, facts);
    }

private:
    CompiledPtr compile(SavedModel source) const {
        const auto gpu = context(source.config);
        return std::make_shared<CompiledModel>(std::move(source), shared_from_this(), gpu);
    }

    CompiledPtr import(const Export& exported, const ov::AnyMap& properties) const {
        const Config config = config_for(properties);
        SavedModel saved = restore(exported, config, properties, *device(config));
        check_limits(*saved.model);
        // Another user could have put any machine code there.
        if (config.loaded_from_cache && cuda::anyone_can_write(config.cache_folder)) {
            saved.binaries.clear();
            saved.choices.clear();
        }
        return compile(std::move(saved));
    }

    Config config_for(const ov::AnyMap& properties) const {
        const std::lock_guard lock(mutex_);
        const auto own = device_settings_.find(config_.with(properties).device);
        return (own == device_settings_.end() ? config_ : config_.with(own->second))
            .with(properties);
    }

    std::shared_ptr<const cuda::Device> device(const Config& config) const {
        return context(config)->device;
    }

    /// Kept, so that the CUDA context outlives any one model: making it takes long.
    std::shared_ptr<RemoteContext> context(const Config& config) const {
        const uint32_t total = guarded("Loading the driver", cuda::device_count);
        if (config.device >= total)
            OPENVINO_THROW("There is no NVIDIA.", config.device, ": the driver shows ", total,
                           total == 1 ? " GPU." : " GPUs.");
        const std::lock_guard lock(mutex_);
        auto& known = contexts_[config.device];
        if (!known)
            known = std::make_shared<RemoteContext>(get_device_name(), config.device);
        return known;
    }

    mutable std::mutex mutex_;
    Config config_;
    std::map<uint32_t, ov::AnyMap> device_settings_;
    mutable std::map<uint32_t, std::shared_ptr<RemoteContext>> contexts_;
};

} // namespace
} // namespace ov::nvidia_gpu

extern "C" [[gnu::visibility("default")]] void
create_plugin_engine(std::shared_ptr<ov::IPlugin>& plugin) {
    plugin = std::make_shared<ov::nvidia_gpu::Plugin>();
    plugin->set_version({ov::nvidia_gpu::release, "openvino_nvidia_gpu_plugin"});
}
