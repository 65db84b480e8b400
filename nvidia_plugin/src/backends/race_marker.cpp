// A live race holds the lock on its marker, and writes to it only once it has that.
#include "backends/race_marker.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include "cuda/process.hpp"

namespace ov::nvidia_gpu {

namespace fs = std::filesystem;

static std::string prefix_for(const std::string& machine) { return "racing-" + machine + "-"; }

RaceMarker::RaceMarker(const fs::path& folder, const std::string& machine)
    : path_(folder / (prefix_for(machine) + "XXXXXX")) {
    std::error_code ignored;
    if (folder.empty())
        return;
    fs::create_directories(folder, ignored);
    file_ = {fdopen(mkostemp(path_.data(), O_CLOEXEC), "w"), fclose};
    if (file_ && flock(fileno(file_.get()), LOCK_EX) == 0) {
        fputs("Delete this file to have openvino-nvidia try its own kernels again.\n", file_.get());
        fflush(file_.get());
    }
}

RaceMarker::~RaceMarker() {
    if (file_ && cuda::process_failure().empty())
        std::remove(path_.c_str());
}

fs::path RaceMarker::abandoned(const fs::path& folder, const std::string& machine) {
    std::error_code ignored;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
        if (entry.path().filename().string().rfind(prefix_for(machine), 0) != 0 ||
            !entry.is_regular_file(ignored))
            continue;
        const cuda::Owned<FILE*> file(fopen(entry.path().c_str(), "re"), fclose);
        // A race that has just ended removed its file before it let go of the lock.
        if (file && fgetc(file.get()) != EOF && flock(fileno(file.get()), LOCK_SH | LOCK_NB) == 0 &&
            fs::exists(entry.path(), ignored))
            return entry.path();
    }
    return {};
}

} // namespace ov::nvidia_gpu
