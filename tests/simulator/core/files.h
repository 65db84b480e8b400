// The build folder, and the recordings that the real tools check later.
#pragma once

#include <filesystem>
#include <string>

namespace sim {

// Holds this library, the device headers and the compiled kernels.
std::filesystem::path build_folder();

std::string digest(const std::string& content);
std::string json_string(const std::string& value);

// A name beside `path` that no other thread or process uses.
std::filesystem::path private_sibling(const std::filesystem::path& path);

// Saves $SIMULATOR_RECORD/<kind>/<digest>.json, if that variable is set.
void record(const char* kind, const std::string& json);

} // namespace sim
