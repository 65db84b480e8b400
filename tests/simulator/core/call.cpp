#include "core/call.h"

#include "core/controls.h"

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <pthread.h>

namespace sim {
namespace {

thread_local const char* current_call = "";

} // namespace

std::recursive_mutex& global_lock() {
    static std::recursive_mutex* lock = [] {
        // A forked child must not inherit a lock that another thread holds.
        pthread_atfork([] { lock->lock(); }, [] { lock->unlock(); },
                       [] { lock = new std::recursive_mutex; });
        return new std::recursive_mutex;
    }();
    return *lock;
}

void report_violation(const std::string& reason) {
    const std::string line = text(current_call, ": ", reason, '\n');
    std::cerr << "CUDA simulator: " + line;
    if (const char* log = std::getenv("SIMULATOR_VIOLATIONS"))
        std::ofstream(log, std::ios::app) << line;
}

int begin_call(const char* name, int default_failure) {
    current_call = name;
    ++controls().calls[name];
    auto& planned = controls().planned_failures;
    const auto failure = planned.find(name);
    if (failure == planned.end() || --failure->second.calls_left > 0)
        return 0;
    const int status = failure->second.status;
    planned.erase(failure);
    return status ? status : default_failure;
}

bool fails_after_its_effect(const std::string& name) {
    for (const char* verb : {"Destroy", "Free", "Unload", "Release", "Synchronize", "Pop"})
        if (name.find(verb) != std::string::npos)
            return true;
    return false;
}

} // namespace sim
