// What a compiled model says on standard error, as far as LOG_LEVEL allows.
#pragma once

#include <iostream>
#include <mutex>
#include <openvino/runtime/properties.hpp>
#include <set>

namespace ov::nvidia_gpu {

class Log {
public:
    using Level = ov::log::Level;

    explicit Log(Level level) : level_(level) {}

    bool shows(Level level) const { return level <= level_; }

    void warn_once(const std::string& message) {
        const std::lock_guard lock(mutex_);
        if (shows(Level::WARNING) && warned_.insert(message).second)
            write("warning", message);
    }

    void info(const std::string& message) const {
        if (shows(Level::INFO))
            write("info", message);
    }

    void debug(const std::string& message) const {
        if (shows(Level::DEBUG))
            write("debug", message);
    }

private:
    static void write(const std::string& kind, const std::string& message) {
        // In one piece, so that threads do not mix their lines.
        std::cerr << "openvino-nvidia: " + kind + ": " + message + "\n";
    }

    const Level level_;
    std::mutex mutex_;
    std::set<std::string> warned_;
};

} // namespace ov::nvidia_gpu
