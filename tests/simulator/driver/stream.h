// Streams hold their work until something waits for it, so a missing wait gives a wrong answer.
#pragma once

#include "core/handles.h"
#include "driver/execution.h"

#include <deque>
#include <optional>
#include <thread>

namespace sim {

struct Capture {
    CUstreamCaptureMode mode;
    std::thread::id thread;
    std::vector<Work> nodes;
    bool invalidated;
    // What the nodes are added to when the capture ends, and whether the capture made it.
    CUgraph graph = nullptr;
    bool owns_graph = false;
    // The node that the next one follows.
    CUgraphNode last = nullptr;
};

struct Stream {
    Context* context;
    std::deque<Work> pending{};
    std::optional<Capture> capture{};
    int64_t clock = 0;
    Chain chain{};

    // Queues the work or captures it. Outside a capture it also adds one to `direct_counter`.
    void submit(Work work, const char* direct_counter = nullptr);
    void run_next();
    // Runs everything queued, and fails if the context has a sticky error.
    void finish();
    [[noreturn]] void break_capture(const char* reason);
};

using Streams = Handles<Stream, CUDA_ERROR_INVALID_HANDLE>;

// The stream behind a handle, which must belong to the current context.
Stream& usable_stream(CUstream handle);

// What cuCtxSynchronize does, and the libraries when a handle is destroyed. It invalidates every
// capture in the context, and returns whether there was one.
bool synchronize_context();

// For the calls that the manual names "potentially unsafe" while a capture is under way.
void require_no_capture_forbids();

} // namespace sim
