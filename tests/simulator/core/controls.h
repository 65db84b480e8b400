// What tests can read and set. control.py is the other side.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace sim {

// State outlives static destructors, from which clients may still call.
template <class T> T& immortal() {
    static T* const instance = new T;
    return *instance;
}

struct PlannedFailure {
    int calls_left;
    int status; // 0 for the call's usual failure
};

struct Controls {
    std::map<std::string, int64_t> counters;
    std::map<std::string, int64_t> calls;
    std::map<std::string, PlannedFailure> planned_failures;
    std::map<std::string, bool> switches;
    // A line of JSON for each launch that has run with the switch PROFILE.
    std::string profiles;
};

inline Controls& controls() { return immortal<Controls>(); }
inline int64_t& counter(const char* name) { return controls().counters[name]; }

// On if a test in this process said so, or if SIMULATOR_<name> is 1.
bool switched_on(const std::string& name);

// The integer in the environment variable SIMULATOR_<name>.
int64_t setting(const std::string& name, int64_t fallback);

} // namespace sim
