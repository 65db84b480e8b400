#include "plugin/config.hpp"

#include <charconv>
#include <set>

#include "support/lists.hpp"

namespace ov::nvidia_gpu {
namespace {

/// Values arrive typed, as text or as Python's integers, so all are read through their text.
struct Given {
    const std::string& name;
    std::string text;

    [[noreturn]] void refuse(const std::string& wanted) const {
        OPENVINO_THROW(name, " cannot be '", text, "' on NVIDIA. It takes ", wanted, ".");
    }

    template <class T> T one_of(const std::vector<std::pair<std::string, T>>& choices) const {
        std::string words;
        for (const auto& [word, value] : choices) {
            if (strcasecmp(word.c_str(), text.c_str()) == 0)
                return value;
            words += (words.empty() ? "" : ", ") + word;
        }
        refuse(words);
    }

    bool flag() const {
        return one_of<bool>({{"YES", true},
                             {"NO", false},
                             {"true", true},
                             {"false", false},
                             {"1", true},
                             {"0", false}});
    }

    float real() const {
        float value = 0;
        const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
        if (error != std::errc() || end != text.data() + text.size() || !(value <= 65536))
            refuse("a number up to 65536");
        return value;
    }

    int64_t number(int64_t low, int64_t high) const {
        int64_t value = 0;
        const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
        if (error != std::errc() || end != text.data() + text.size() || value < low || value > high)
            refuse("a whole number from " + std::to_string(low) + " to " + std::to_string(high));
        return value;
    }
};

struct Setting {
    const char* name;
    void (*set)(Config&, const Given&);
    ov::Any (*get)(const Config&);
};

const std::vector<std::pair<std::string, Config::Kernels>> kernel_choices{
    {"AUTO", Config::Kernels::Auto},
    {"OWN", Config::Kernels::Own},
    {"LIBRARY", Config::Kernels::Library}};

const Setting settings[] = {
    {ov::device::id.name(),
     [](Config& c, const Given& v) { c.device = v.text.empty() ? 0 : v.number(0, INT32_MAX); },
     [](const Config& c) -> ov::Any { return std::to_string(c.device); }},
    {ov::hint::performance_mode.name(),
     [](Config& c, const Given& v) {
         using Mode = ov::hint::PerformanceMode;
         c.performance_mode = v.one_of<Mode>({{"LATENCY", Mode::LATENCY},
                                              {"THROUGHPUT", Mode::THROUGHPUT},
                                              {"CUMULATIVE_THROUGHPUT", Mode::THROUGHPUT}});
     },
     [](const Config& c) -> ov::Any { return c.performance_mode; }},
    {ov::hint::num_requests.name(),
     [](Config& c, const Given& v) { c.requests = v.number(0, INT32_MAX); },
     [](const Config& c) -> ov::Any { return c.requests; }},
    {ov::hint::execution_mode.name(),
     [](Config& c, const Given& v) {
         using Mode = ov::hint::ExecutionMode;
         c.execution_mode =
             v.one_of<Mode>({{"PERFORMANCE", Mode::PERFORMANCE}, {"ACCURACY", Mode::ACCURACY}});
     },
     [](const Config& c) -> ov::Any { return c.execution_mode; }},
    {ov::hint::inference_precision.name(),
     [](Config& c, const Given& v) {
         c.precision = v.one_of<element::Type>({{"f32", element::f32},
                                                {"f16", element::f16},
                                                {"bf16", element::bf16},
                                                {"dynamic", element::dynamic}});
     },
     [](const Config& c) -> ov::Any {
         return c.precision.is_static() ? c.precision : element::f32;
     }},
    {ov::hint::activations_scale_factor.name(),
     [](Config& c, const Given& v) { c.activations_scale = v.real(); },
     [](const Config& c) -> ov::Any { return c.activations_scale; }},
    {ov::num_streams.name(),
     [](Config& c, const Given& v) {
         c.requested_streams = v.text == "AUTO" ? -1 : v.number(-1, most_streams);
     },
     [](const Config& c) -> ov::Any { return ov::streams::Num(c.streams()); }},
    {ov::enable_profiling.name(), [](Config& c, const Given& v) { c.profiling = v.flag(); },
     [](const Config& c) -> ov::Any { return c.profiling; }},
    {ov::log::level.name(),
     [](Config& c, const Given& v) {
         using Level = ov::log::Level;
         c.log_level = v.one_of<Level>({{"LOG_NONE", Level::NO},
                                        {"LOG_ERROR", Level::ERR},
                                        {"LOG_WARNING", Level::WARNING},
                                        {"LOG_INFO", Level::INFO},
                                        {"LOG_DEBUG", Level::DEBUG},
                                        {"LOG_TRACE", Level::TRACE}});
     },
     [](const Config& c) -> ov::Any { return c.log_level; }},
    {use_cuda_graph.name(), [](Config& c, const Given& v) { c.use_graphs = v.flag(); },
     [](const Config& c) -> ov::Any { return c.use_graphs; }},
    {dependent_launch.name(), [](Config& c, const Given& v) { c.dependent_launch = v.flag(); },
     [](const Config& c) -> ov::Any { return c.dependent_launch; }},
    {operation_benchmark.name(), [](Config& c, const Given& v) { c.benchmark = v.flag(); },
     [](const Config& c) -> ov::Any { return c.benchmark; }},
    {kernels.name(), [](Config& c, const Given& v) { c.kernels = v.one_of(kernel_choices); },
     [](const Config& c) -> ov::Any { return kernel_choices[size_t(c.kernels)].first; }},
    {memory_limit.name(),
     [](Config& c, const Given& v) { c.memory_limit = v.number(0, INT64_MAX); },
     [](const Config& c) -> ov::Any { return c.memory_limit; }},
    {ov::cache_dir.name(), [](Config& c, const Given& v) { c.cache_folder = v.text; },
     [](const Config& c) -> ov::Any { return c.cache_folder; }},
};

const Setting* find_setting(const std::string& name) {
    for (const Setting& setting : settings)
        if (name == setting.name)
            return &setting;
    return nullptr;
}

/// OpenVINO's core hands its own settings to every device, and drops one that refuses them.
bool belongs_to_core(const std::string& name) {
    static const std::set<std::string> names{ov::cache_mode.name(),
                                             ov::cache_model_path.name(),
                                             ov::cache_blob_id.name(),
                                             ov::hint::model.name(),
                                             ov::hint::compiled_blob.name(),
                                             ov::enable_weightless.name(),
                                             ov::weights_path.name(),
                                             ov::enable_mmap.name(),
                                             ov::force_tbb_terminate.name(),
                                             ov::hint::model_priority.name(),
                                             ov::hint::allow_auto_batching.name(),
                                             ov::auto_batch_timeout.name()};
    return names.count(name);
}

} // namespace

Config Config::with(const ov::AnyMap& properties) const {
    Config changed = *this;
    for (const auto& [name, value] : properties)
        if (const Setting* setting = find_setting(name))
            setting->set(changed, {name, value.as<std::string>()});
        else if (name == ov::cache_path.name())
            changed.cache_folder = value.as<std::filesystem::path>();
        else if (name == ov::cache_encryption_callbacks.name())
            changed.encryption = value.as<ov::EncryptionCallbacks>();
        else if (name == ov::loaded_from_cache.name())
            changed.loaded_from_cache = Given{name, value.as<std::string>()}.flag();
        else if (!belongs_to_core(name))
            throw_unknown_property(name, names(ov::PropertyMutability::RW));
    return changed;
}

std::optional<ov::Any> Config::get(const std::string& name) const {
    const Setting* setting = find_setting(name);
    return setting ? std::optional(setting->get(*this)) : std::nullopt;
}

std::vector<ov::PropertyName> Config::names(ov::PropertyMutability mutability) {
    return each(settings, [&](const Setting& s) { return ov::PropertyName(s.name, mutability); });
}

uint32_t Config::streams() const {
    // Enough that copies in, compute and copies out overlap.
    constexpr uint32_t for_throughput = 4;
    if (requested_streams > 0)
        return requested_streams;
    if (performance_mode == ov::hint::PerformanceMode::LATENCY)
        return 1;
    return requests ? std::min(requests, for_throughput) : for_throughput;
}

uint64_t read_address(const std::string& name, const ov::Any& value) {
    return Given{name, value.as<std::string>()}.number(0, INT64_MAX);
}

void throw_unknown_property(const std::string& name, const std::vector<ov::PropertyName>& known) {
    std::string list;
    for (const std::string& each : known)
        list += (list.empty() ? "" : ", ") + each;
    OPENVINO_THROW("NVIDIA does not take the property ", name, " here. It takes ", list, ".");
}

} // namespace ov::nvidia_gpu
