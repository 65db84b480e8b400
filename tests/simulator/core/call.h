// What every entry point shares: the lock, injected failures, and how a broken rule is reported.
#pragma once

#include <mutex>
#include <sstream>
#include <string>

namespace sim {

// Unwinds to the entry point, which returns the status.
template <class Status> struct Failure {
    Status status;
};

template <class... Parts> std::string text(const Parts&... parts) {
    std::ostringstream out;
    (out << ... << parts);
    return out.str();
}

// One lock covers all state and the running of device work.
std::recursive_mutex& global_lock();

// Prints the reason, and logs it where the current test will find it.
void report_violation(const std::string& reason);

template <class Status, class... Parts>
[[noreturn]] void violate(Status status, const Parts&... reason) {
    report_violation(text(reason...));
    throw Failure<Status>{status};
}

template <class Status, class... Parts>
void require(bool rule, Status status, const Parts&... reason) {
    if (!rule)
        violate(status, reason...);
}

// Counts a call and names it in reports. Returns the status that a test injected for it, or 0.
int begin_call(const char* name, int default_failure);

// Calls that release or wait take effect even when they fail, as they do after a real error.
bool fails_after_its_effect(const std::string& name);

template <class Status, class Body>
Status api_call(const char* name, Status default_failure, const Body& body) {
    const std::lock_guard lock(global_lock());
    const auto injected = static_cast<Status>(begin_call(name, default_failure));
    try {
        if (!injected || fails_after_its_effect(name))
            body();
        return injected;
    } catch (const Failure<Status>& failure) {
        return failure.status;
    }
}

} // namespace sim
