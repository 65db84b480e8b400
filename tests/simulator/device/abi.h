// What a compiled kernel and the scheduler know of each other. Includes nothing, like the kernels.
#pragma once

namespace simt {

struct Index {
    unsigned x, y, z;
};

enum class MmaType { f16, bf16, tf32 };

struct Services {
    void (*barrier)(int line);
    // Waits for the whole warp, and returns the value that `source_lane` gave.
    unsigned long long (*shuffle)(unsigned mask, unsigned long long value, unsigned source_lane);
    void (*mma)(MmaType type, float* c, const unsigned* a, const unsigned* b);
    void (*fault)(bool misaligned, const char* file, unsigned line);
};

// One for each module. The scheduler rewrites it whenever another thread runs.
struct State {
    Index thread, block, block_size, grid_size;
    unsigned lane;
    const Services* services;
};

struct Parameter {
    unsigned size;
    bool is_pointer;
};

struct Kernel {
    void (*run_thread)(const char* const* arguments);
    const Parameter* parameters; // ends with a size of 0
    unsigned max_threads;
    State* state;
    // The `__shared__` variables of the whole module.
    char* shared_begin;
    char* shared_end;
};

} // namespace simt
