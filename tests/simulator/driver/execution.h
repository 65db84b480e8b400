// Runs device work, and turns its faults into sticky errors.
#pragma once

#include "driver/context.h"

#include <functional>
#include <map>
#include <memory>
#include <set>

namespace sim {

// The kernels that may all still be running: one, and those that were launched ahead of their turn.
struct Chain {
    std::set<uint64_t> written_pages;
};

struct Conditional;

struct Work {
    std::string name;
    std::function<void()> run;
    // What the work adds to its stream's clock. A kernel's is known only once it has run.
    int64_t nanoseconds = 1000;
    // Runs first, to bring another stream as far as this work waits for.
    std::function<void()> await{};
    bool is_kernel = false, is_launched_ahead = false;
    // Null unless the work is such a node.
    std::shared_ptr<Conditional> conditional{};
    // For a node of a launched graph, the values of that graph's conditions.
    std::shared_ptr<std::map<uint64_t, uint32_t>> conditions{};
};

struct Conditional {
    uint64_t handle;
    bool repeats;
    std::vector<Work> body{};
};

// For a running kernel: the pages that it and the kernels which may overlap it write.
Chain& running_chain();
void spend(int64_t nanoseconds);

// Runs the work with device memory accessible. A fault becomes the context's sticky error.
// Gives the time that it took.
int64_t execute(const Work& work, Context& context, Chain& chain);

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
