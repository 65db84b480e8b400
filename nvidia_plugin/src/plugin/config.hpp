// The properties that users can set.
#pragma once

#include <nvidia/properties.hpp>
#include <optional>

namespace ov::nvidia_gpu {

/// The version of openvino-nvidia, such as "0.1.0".
extern const char* const release;

constexpr uint32_t most_streams = 64;

struct Config {
    uint32_t device = 0;
    ov::hint::PerformanceMode performance_mode = ov::hint::PerformanceMode::LATENCY;
    uint32_t requests = 0;
    ov::hint::ExecutionMode execution_mode = ov::hint::ExecutionMode::PERFORMANCE;
    /// `dynamic` stands for the model's own types.
    ov::element::Type precision = ov::element::dynamic;
    /// Unless it is positive, the model's own.
    float activations_scale = -1;
    /// Below 1, the performance mode decides.
    int32_t requested_streams = -1;
    ov::log::Level log_level = ov::log::Level::WARNING;
    bool profiling = false;
    bool use_graphs = true;
    bool dependent_launch = true;
    bool benchmark = true;
    enum class Kernels { Auto, Own, Library } kernels = Kernels::Auto;
    /// In bytes, and 0 for none.
    size_t memory_limit = 0;
    /// OpenVINO's core keeps the cache, and tells a device where only if that lists the property.
    std::string cache_folder;
    /// These two are not listed as settings: one cannot be read, and only OpenVINO sets the other.
    ov::EncryptionCallbacks encryption;
    bool loaded_from_cache = false;

    /// A copy with these properties set. Throws on an unknown name or a bad value.
    Config with(const ov::AnyMap& properties) const;
    std::optional<ov::Any> get(const std::string& name) const;
    static std::vector<ov::PropertyName> names(ov::PropertyMutability mutability);

    uint32_t streams() const;
    bool strict() const { return execution_mode == ov::hint::ExecutionMode::ACCURACY; }
};

/// A pointer or a handle, given as a number.
uint64_t read_address(const std::string& name, const ov::Any& value);

[[noreturn]] void throw_unknown_property(const std::string& name,
                                         const std::vector<ov::PropertyName>& known);

/// Answers for a name that is neither a setting nor a key of `facts`: the list of all names if it
/// asks for that, and otherwise an error.
template <class Facts>
std::vector<ov::PropertyName>
supported_or_unknown(const std::string& name, ov::PropertyMutability settings, const Facts& facts) {
    std::vector<ov::PropertyName> names = Config::names(settings);
    names.emplace_back(ov::supported_properties.name(), ov::PropertyMutability::RO);
    for (const auto& fact : facts)
        names.emplace_back(fact.first, ov::PropertyMutability::RO);
    if (name != ov::supported_properties.name())
        throw_unknown_property(name, names);
    return names;
}

} // namespace ov::nvidia_gpu
