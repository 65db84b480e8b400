// The device as OpenVINO's core sees it, and the library's entry point.
#include <openvino/op/util/op_types.hpp>

#include "lowering/lower.hpp"
#include "plugin/compiled_model.hpp"

namespace ov::nvidia_gpu {
namespace {

using CompiledPtr = std::shared_ptr<ov::ICompiledModel>;
using ContextPtr = ov::SoPtr<ov::IRemoteContext>;
using ModelPtr = std::shared_ptr<const ov::Model>;

[[noreturn]] void no_remote_contexts() {
    OPENVINO_THROW_NOT_IMPLEMENTED("NVIDIA has no remote contexts.");
}
[[noreturn]] void no_import() {
    OPENVINO_THROW_NOT_IMPLEMENTED("NVIDIA cannot import a compiled model.");
}

std::vector<std::string> device_ids() {
    std::vector<std::string> ids;
    try {
        for (int k = 0, total = cuda::device_count(); k < total; ++k)
            ids.push_back(std::to_string(k));
    } catch (const ov::Exception&) {
        // AUTO and HETERO go on with other devices, and compiling for this one gives the reason.
    }
    return ids;
}

std::vector<std::string> capabilities(const cuda::Device& device) {
    namespace capability = ov::device::capability;
    std::vector<std::string> list{capability::FP32, capability::FP16};
    if (cuda::has_bf16_and_tf32(device.architecture))
        list.emplace_back(capability::BF16);
    return list;
}

class Plugin : public ov::IPlugin {
public:
    Plugin() { set_device_name("NVIDIA"); }

    using ov::IPlugin::compile_model;
    CompiledPtr compile_model(const ModelPtr& model, const ov::AnyMap& properties) const override {
        const Config config = config_for(properties);
        try {
            return std::make_shared<CompiledModel>(model, shared_from_this(), config,
                                                   device(config));
        } catch (const ov::Exception&) {
            throw;
        } catch (const std::exception& error) {
            OPENVINO_THROW("Compiling for NVIDIA failed: ", error.what());
        }
    }

    ov::SupportedOpsMap query_model(const ModelPtr& model,
                                    const ov::AnyMap& properties) const override {
        const Config config = config_for(properties);
        ov::SupportedOpsMap supported;
        if (device_ids().empty())
            return supported;
        std::set<const ov::Node*> refused;
        for (const Refusal& refusal : lower(*model).refusals)
            refused.insert(refusal.node);
        const auto runs = [&](const auto& port) { return !refused.count(port.get_node()); };
        const std::string name = get_device_name() + "." + std::to_string(device(config)->ordinal);
        for (const auto& node : model->get_ops()) {
            // Inputs, constants and outputs go with their neighbours.
            bool wanted = !refused.count(node.get());
            if (ov::op::util::is_output(node)) {
                wanted &= runs(node->input_value(0));
            } else if (ov::op::util::is_constant(node) || ov::op::util::is_parameter(node)) {
                const auto users = node->get_output_target_inputs(0);
                wanted &= users.empty() || std::any_of(users.begin(), users.end(), runs);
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
        const std::map<std::string, std::function<ov::Any()>> facts{
            {ov::available_devices.name(), device_ids},
            {ov::device::full_name.name(), [&] { return device(config)->name; }},
            {ov::device::architecture.name(),
             [&] { return "NVIDIA: sm_" + std::to_string(device(config)->architecture); }},
            {ov::device::type.name(), [] { return ov::device::Type::DISCRETE; }},
            {ov::device::capabilities.name(), [&] { return capabilities(*device(config)); }},
        };
        if (const auto found = facts.find(name); found != facts.end())
            return found->second();
        if (const auto setting = config.get(name))
            return *setting;
        if (name == "INTERNAL_SUPPORTED_PROPERTIES")
            return std::vector<ov::PropertyName>();
        std::vector<ov::PropertyName> names = Config::names(ov::PropertyMutability::RW);
        names.emplace_back(ov::supported_properties.name(), ov::PropertyMutability::RO);
        for (const auto& fact : facts)
            names.emplace_back(fact.first, ov::PropertyMutability::RO);
        if (name != ov::supported_properties.name())
            throw_unknown_property(name, names);
        return names;
    }

    CompiledPtr compile_model(const ModelPtr&, const ov::AnyMap&,
                              const ContextPtr&) const override {
        no_remote_contexts();
    }
    ContextPtr create_context(const ov::AnyMap&) const override { no_remote_contexts(); }
    ContextPtr get_default_context(const ov::AnyMap&) const override { no_remote_contexts(); }
    CompiledPtr import_model(std::istream&, const ov::AnyMap&) const override { no_import(); }
    CompiledPtr import_model(const ov::Tensor&, const ov::AnyMap&) const override { no_import(); }
    CompiledPtr import_model(std::istream&, const ContextPtr&, const ov::AnyMap&) const override {
        no_remote_contexts();
    }
    CompiledPtr import_model(const ov::Tensor&, const ContextPtr&,
                             const ov::AnyMap&) const override {
        no_remote_contexts();
    }

private:
    Config config_for(const ov::AnyMap& properties) const {
        const std::lock_guard lock(mutex_);
        const auto own = device_settings_.find(config_.with(properties).device);
        return (own == device_settings_.end() ? config_ : config_.with(own->second))
            .with(properties);
    }

    /// Kept, so that the CUDA context outlives any one model: making it takes long.
    std::shared_ptr<const cuda::Device> device(const Config& config) const {
        const uint32_t total = cuda::device_count();
        if (config.device >= total)
            OPENVINO_THROW("There is no NVIDIA.", config.device, ": the driver shows ", total,
                           total == 1 ? " GPU." : " GPUs.");
        const std::lock_guard lock(mutex_);
        auto& known = devices_[config.device];
        if (!known)
            known = std::make_shared<cuda::Device>(config.device);
        return known;
    }

    mutable std::mutex mutex_;
    Config config_;
    std::map<uint32_t, ov::AnyMap> device_settings_;
    mutable std::map<uint32_t, std::shared_ptr<const cuda::Device>> devices_;
};

} // namespace
} // namespace ov::nvidia_gpu

extern "C" [[gnu::visibility("default")]] void
create_plugin_engine(std::shared_ptr<ov::IPlugin>& plugin) {
    plugin = std::make_shared<ov::nvidia_gpu::Plugin>();
    plugin->set_version({OPENVINO_NVIDIA_VERSION, "openvino_nvidia_gpu_plugin"});
}
