#include "plugin/export/saved_model.hpp"

#include <openvino/op/util/framework_node.hpp>
#include <openvino/pass/serialize.hpp>
#include <openvino/runtime/core.hpp>

namespace ov::nvidia_gpu {
namespace {

const std::string encrypted = "ENCRYPTED", choices = "CHOICES";

std::string write_settings(const SavedModel& saved) {
    const Config& config = saved.config;
    std::ostringstream text;
    text << ov::hint::execution_mode.name() << '=' << config.execution_mode << '\n'
         << ov::hint::inference_precision.name() << '=' << config.precision << '\n';
    if (config.activations_scale > 0)
        text << ov::hint::activations_scale_factor.name() << '=' << config.activations_scale
             << '\n';
    if (config.encryption.encrypt)
        text << encrypted << "=YES\n";
    text << choices << '=' << saved.choices << '\n';
    return text.str();
}

ov::AnyMap read_settings(const std::string& text) {
    std::istringstream lines(text);
    ov::AnyMap settings;
    for (std::string name, value; std::getline(lines, name, '=') && std::getline(lines, value);)
        settings[name] = value;
    return settings;
}

/// The target's line, then for each binary a line of kernel names, a line with its size, and
/// itself.
std::string write_kernels(const std::vector<Binary>& binaries, const cuda::Device& device) {
    std::string text = kernel_target(device) + '\n';
    for (const Binary& binary : binaries) {
        for (const std::string& name : binary.kernels)
            text += name + ' ';
        text += '\n' + std::to_string(binary.image.size()) + '\n' + binary.image;
    }
    return text;
}

std::vector<Binary> read_kernels(const std::string& text, const cuda::Device& device) {
    std::istringstream stream(text);
    std::vector<Binary> binaries;
    std::string line, size;
    if (!std::getline(stream, line) || line != kernel_target(device))
        return binaries;
    while (std::getline(stream, line) && std::getline(stream, size)) {
        Binary& binary = binaries.emplace_back();
        std::istringstream names(line);
        for (std::string name; names >> name;)
            binary.kernels.push_back(name);
        binary.image.resize(std::min<size_t>(std::stoull(size), text.size()));
        if (!stream.read(binary.image.data(), binary.image.size()))
            OPENVINO_THROW("NVIDIA cannot import this model: its kernels are malformed.");
    }
    return binaries;
}

} // namespace

std::string kernel_target(const cuda::Device& device) {
    return "sm_" + std::to_string(device.architecture) + " openvino-nvidia " + release;
}

void save(std::ostream& stream, const SavedModel& saved, const cuda::Device& device) {
    // The serializer changes its model. A clone shares the weights.
    const std::shared_ptr<ov::Model> model = saved.model->clone();
    std::ostringstream xml;
    const Writer serialize = [&](std::ostream& weights) {
        xml.str("");
        ov::pass::Serialize(xml, weights).run_on_model(model);
    };
    // It runs twice, so that the weights are never gathered in memory to learn their size.
    const uint64_t weight_bytes = written_size(serialize);
    const auto& encrypt = saved.config.encryption.encrypt;
    write_export(stream,
                 {write_settings(saved), encrypt ? encrypt(xml.str()) : xml.str(),
                  write_kernels(saved.binaries, device)},
                 weight_bytes, serialize);
}

SavedModel restore(const Export& exported, const Config& config, const ov::AnyMap& given,
                   const cuda::Device& device) {
    ov::AnyMap settings = read_settings(exported.texts.settings);
    std::string xml = exported.texts.xml;
    if (settings.count(encrypted)) {
        if (!config.encryption.decrypt)
            OPENVINO_THROW("NVIDIA cannot import this model: it is encrypted. Pass ",
                           ov::cache_encryption_callbacks.name(), ".");
        xml = config.encryption.decrypt(xml);
    }
    // IR cannot name the operations that only front ends make, so they come back as placeholders.
    ov::Core core;
    core.add_extension<ov::op::util::FrameworkNode>();
    SavedModel saved{core.read_model(xml, exported.weights), config,
                     read_kernels(exported.texts.kernels, device),
                     settings.count(choices) ? settings[choices].as<std::string>() : ""};
    // A cache must not change what compiling would have given.
    if (config.loaded_from_cache)
        return saved;
    ov::Any& precision = settings[ov::hint::inference_precision.name()];
    if (precision.as<std::string>() == "bf16" && !cuda::has_bf16_and_tf32(device.architecture))
        precision = "dynamic";
    for (const char* name : {ov::hint::execution_mode.name(), ov::hint::inference_precision.name(),
                             ov::hint::activations_scale_factor.name()})
        if (settings.count(name) && !given.count(name))
            saved.config = saved.config.with({{name, settings[name]}});
    return saved;
}

} // namespace ov::nvidia_gpu
