// Runs device work, and turns its faults into sticky errors.
#pragma once

#include "driver/context.h"

#include <functional>

namespace sim {

struct Work {
    std::string name;
    std::function<void()> run;
    // What the work adds to its stream's clock. It is made up, and says nothing of speed.
    int ticks = 1;
    // Runs first, to bring another stream as far as this work waits for.
    std::function<void()> await{};
};

// Runs the work with device memory accessible. A fault becomes the context's sticky error.
void execute(const Work& work, Context& context);

// The context of the running work.
const Context& running_context();

// Where an address lies, for a message.
std::string describe_address(const void* address);

// Abandons the running work.
[[noreturn]] void device_fault(CUresult status, const std::string& reason);

// Opens a range for the running work, or faults if it has been freed since it was submitted.
void touch_range(const void* address, size_t bytes);

template <class T> T* touch(T* address, size_t bytes) {
    touch_range(address, bytes);
    return address;
}

} // namespace sim
