// What checks and races have decided. Whatever is decided once stays so on a machine, and so do the
// last bits of the results.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>

namespace ov::nvidia_gpu {

class Choices {
public:
    Choices() = default;
    /// `machine` names all that a choice depends on besides its key. Without a folder they last
    /// only as long as the model and its exports.
    Choices(const std::string& machine, const std::filesystem::path& folder);

    /// Among those that this model has made or met.
    std::optional<int> find(const std::string& key) const;
    /// For a check so quick that it is kept only with the model.
    int keep(const std::string& key, int choice);
    /// Calls `measure` only if the folder lacks it too. That may give nothing, which is not kept.
    std::optional<int> decide(const std::string& key,
                              const std::function<std::optional<int>()>& measure);

    /// One line, which `adopt` ignores on another kind of machine.
    std::string line() const;
    void adopt(const std::string& line);

    const std::string& machine() const { return machine_; }

private:
    const std::string machine_;
    const std::filesystem::path folder_;
    mutable std::mutex mutex_;
    /// By the hashes of their keys.
    std::map<size_t, int> known_;
};

/// OPENVINO_NVIDIA_CACHE, or a folder in the user's cache. Empty where there is none to trust.
std::filesystem::path user_cache_folder();

} // namespace ov::nvidia_gpu
