#include "core/controls.h"

#include "core/call.h"

#include <cstdlib>
#include <utility>

using namespace sim;

int64_t sim::setting(const std::string& name, int64_t fallback) {
    const char* value = std::getenv(("SIMULATOR_" + name).c_str());
    return value && *value ? std::atoll(value) : fallback;
}

bool sim::switched_on(const std::string& name) {
    return controls().switches[name] || setting(name, 0) == 1;
}

extern "C" {

// Both tables as lines of "name count". The text lasts until this thread's next call.
const char* simulator_counts(bool of_calls) {
    const std::lock_guard lock(global_lock());
    thread_local std::string lines;
    lines.clear();
    for (const auto& [name, count] : of_calls ? controls().calls : controls().counters)
        lines += text(name, ' ', count, '\n');
    return lines.c_str();
}

const char* simulator_take_profiles() {
    const std::lock_guard lock(global_lock());
    thread_local std::string lines;
    lines = std::exchange(controls().profiles, {});
    return lines.c_str();
}

void simulator_fail(const char* call, int nth, int status) {
    const std::lock_guard lock(global_lock());
    controls().planned_failures[call] = {nth, status};
}

int simulator_pending_failures() {
    const std::lock_guard lock(global_lock());
    return static_cast<int>(controls().planned_failures.size());
}

void simulator_switch(const char* name, bool on) {
    const std::lock_guard lock(global_lock());
    controls().switches[name] = on;
}

void simulator_reset() {
    const std::lock_guard lock(global_lock());
    controls().planned_failures.clear();
    controls().switches.clear();
}
}
