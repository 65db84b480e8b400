// The cache folder, and the recordings that tests look at later.
#pragma once

#include <filesystem>
#include <string>

namespace sim {

// Holds the builds of this library, and the compiled programs.
std::filesystem::path cache_folder();

std::string digest(const std::string& content);
std::string json_string(const std::string& value);

// Other threads and processes see all of the file or none.
void write_whole(const std::filesystem::path& path, const std::string& content);

// Saves $SIMULATOR_RECORD/<kind>/<digest>.json, if that variable is set.
void record(const char* kind, const std::string& json);

} // namespace sim
