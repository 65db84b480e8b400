#include "runtime/choices.hpp"

#include "cuda/library.hpp"
#include "support/text.hpp"

namespace ov::nvidia_gpu {

namespace fs = std::filesystem;

static size_t hash_of(const std::string& key) { return std::hash<std::string>{}(key); }

Choices::Choices(const std::string& machine, const fs::path& folder)
    : machine_(text(hash_of(machine))), folder_(folder.empty() ? folder : folder / machine_) {}

std::optional<int> Choices::find(const std::string& key) const {
    const std::lock_guard lock(mutex_);
    const auto found = known_.find(hash_of(key));
    return found == known_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<int> Choices::decide(const std::string& key,
                                   const std::function<std::optional<int>()>& measure) {
    if (const auto known = find(key))
        return known;
    // A choice is the target of a link, which is made whole, and only by the first process to try.
    const fs::path link = folder_ / text(hash_of(key));
    std::error_code ignored;
    const auto stored = [&]() -> std::optional<int> {
        const std::string target = folder_.empty() ? "" : fs::read_symlink(link, ignored);
        const bool is_digit = target.size() == 1 && target[0] >= '0' && target[0] <= '9';
        return is_digit ? std::optional(target[0] - '0') : std::nullopt;
    };
    std::optional<int> choice = stored();
    if (!choice && (choice = measure()) && !folder_.empty()) {
        fs::create_directories(folder_, ignored);
        fs::create_symlink(text(*choice), link, ignored);
        choice = stored().value_or(*choice);
    }
    return choice ? std::optional(keep(key, *choice)) : choice;
}

int Choices::keep(const std::string& key, int choice) {
    const std::lock_guard lock(mutex_);
    return known_.emplace(hash_of(key), choice).first->second;
}

std::string Choices::line() const {
    const std::lock_guard lock(mutex_);
    std::string words = machine_;
    for (const auto& [key, choice] : known_)
        words += text(' ', key, ' ', choice);
    return words;
}

void Choices::adopt(const std::string& line) {
    const std::lock_guard lock(mutex_);
    std::istringstream words(line);
    words.imbue(std::locale::classic());
    std::string machine;
    words >> machine;
    for (size_t key, choice; machine == machine_ && words >> key >> choice && choice <= 9;)
        known_[key] = choice;
}

fs::path user_cache_folder() {
    const auto variable = [](const char* name) {
        return fs::path(std::getenv(name) ? std::getenv(name) : "");
    };
    fs::path folder = variable("OPENVINO_NVIDIA_CACHE");
    if (!std::getenv("OPENVINO_NVIDIA_CACHE"))
        folder = (variable("XDG_CACHE_HOME").empty() ? variable("HOME") / ".cache"
                                                     : variable("XDG_CACHE_HOME")) /
                 "openvino-nvidia";
    return folder.is_absolute() && !cuda::anyone_can_write(folder) ? folder : fs::path();
}

} // namespace ov::nvidia_gpu
