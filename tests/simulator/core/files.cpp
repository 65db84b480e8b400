#include "core/files.h"

#include "core/call.h"

#include <dlfcn.h>
#include <fstream>
#include <iomanip>
#include <random>

namespace fs = std::filesystem;

namespace sim {

fs::path cache_folder() {
    Dl_info self;
    dladdr(reinterpret_cast<void*>(&cache_folder), &self);
    return fs::path(self.dli_fname).parent_path().parent_path();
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

void write_whole(const fs::path& path, const std::string& content) {
    std::random_device random;
    const fs::path partial = text(path.string(), '.', random(), random());
    fs::create_directories(path.parent_path());
    std::ofstream(partial) << content;
    fs::rename(partial, path);
}

void record(const char* kind, const std::string& json) {
    const char* folder = std::getenv("SIMULATOR_RECORD");
    if (!folder || !*folder)
        return;
    const fs::path path = fs::path(folder) / kind / (digest(json) + ".json");
    if (!fs::exists(path))
        write_whole(path, json);
}

} // namespace sim
