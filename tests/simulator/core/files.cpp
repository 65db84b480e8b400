#include "core/files.h"

#include "core/call.h"

#include <dlfcn.h>
#include <fstream>
#include <iomanip>
#include <random>

namespace fs = std::filesystem;

namespace sim {

fs::path build_folder() {
    Dl_info self;
    dladdr(reinterpret_cast<void*>(&build_folder), &self);
    return fs::path(self.dli_fname).parent_path();
}

std::string digest(const std::string& content) {
    return text(std::hex, std::setfill('0'), std::setw(16), std::hash<std::string>{}(content));
}

std::string json_string(const std::string& value) {
    std::string quoted = "\"";
    for (const unsigned char c : value) {
        if (c == '\n')
            quoted += "\\n";
        else if (c < ' ' || c == '"' || c == '\\')
            quoted += text("\\u", std::hex, std::setfill('0'), std::setw(4), int{c});
        else
            quoted += static_cast<char>(c);
    }
    return quoted + '"';
}

fs::path private_sibling(const fs::path& path) {
    std::random_device random;
    return text(path.string(), '.', random(), random());
}

void record(const char* kind, const std::string& json) {
    const char* folder = std::getenv("SIMULATOR_RECORD");
    if (!folder || !*folder)
        return;
    const fs::path path = fs::path(folder) / kind / (digest(json) + ".json");
    if (fs::exists(path))
        return;
    fs::create_directories(path.parent_path());
    const fs::path partial = private_sibling(path);
    std::ofstream(partial) << json;
    fs::rename(partial, path);
}

} // namespace sim
