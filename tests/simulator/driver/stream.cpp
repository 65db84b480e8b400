#include "driver/stream.h"

#include "core/conditions.h"

#include <utility>

using namespace sim;

namespace {

thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

} // namespace

void Stream::submit(Work work, const char* direct_counter) {
    if (capture) {
        if (capture->invalidated)
            throw Failure<CUresult>{CUDA_ERROR_STREAM_CAPTURE_INVALIDATED};
        capture->nodes.push_back(std::move(work));
        return;
    }
    pending.push_back(std::move(work));
    if (direct_counter)
        ++counter(direct_counter);
}

void Stream::run_next() {
    const Work work = std::move(pending.front());
    pending.pop_front();
    if (const auto& node = work.conditional) {
        chain = {};
        if (context->sticky_error || work.conditions->at(node->handle) == 0)
            return;
        if (node->repeats)
            pending.push_front(work);
        for (auto inner = node->body.rbegin(); inner != node->body.rend(); ++inner) {
            pending.emplace_front(*inner).conditions = work.conditions;
            counter("graph_kernels") += inner->is_kernel;
        }
        return;
    }
    if (work.await)
        work.await();
    clock += execute(work, *context, chain);
    for (const auto& [handle, value] : std::exchange(set_conditions(), {}))
        if (work.conditions && work.conditions->count(handle)) {
            work.conditions->at(handle) = value;
        } else {
            context->sticky_error = CUDA_ERROR_LAUNCH_FAILED;
            report_violation("in " + work.name + ": it sets a condition that is not its graph's");
        }
}

void Stream::finish() {
    while (!pending.empty())
        run_next();
    if (context->sticky_error)
        throw Failure<CUresult>{context->sticky_error};
}

void Stream::break_capture(const char* reason) {
    capture->invalidated = true;
    violate(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "not allowed during a capture: ", reason);
}

Stream& sim::usable_stream(CUstream handle) {
    current_context();
    require(handle && handle != CU_STREAM_LEGACY && handle != CU_STREAM_PER_THREAD,
            CUDA_ERROR_INVALID_HANDLE, "the default stream is shared with the rest of the process");
    Stream& stream = Streams::get(handle);
    require_owner(stream.context, "the stream");
    return stream;
}

void sim::require_no_capture_forbids() {
    if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
        return;
    for (const auto& [handle, stream] : Streams::all()) {
        const auto& capture = stream->capture;
        if (!capture || capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED)
            continue;
        if (capture->thread == std::this_thread::get_id())
            stream->break_capture("this thread is capturing");
        if (capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL && thread_mode == capture->mode)
            stream->break_capture("another thread is capturing in global mode");
    }
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
    // It belongs to the thread, so no context's error or injected failure keeps it from working.
    std::swap(*mode, thread_mode);
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream* handle, unsigned flags) {
    return driver_call("cuStreamCreate", [&] {
        require(flags == CU_STREAM_NON_BLOCKING, CUDA_ERROR_INVALID_VALUE,
                "a blocking stream would synchronize with other users of the default stream");
        Streams::create(handle, {&current_context()});
        ++counter("streams_created");
    });
}

CUresult cuStreamDestroy(CUstream handle) {
    return driver_call("cuStreamDestroy", [&] {
        Stream& stream = usable_stream(handle);
        if (stream.capture)
            stream.break_capture("the stream is capturing");
        const auto until_finished = Streams::share(handle);
        Streams::destroy(handle);
        stream.finish();
    });
}

CUresult cuStreamSynchronize(CUstream handle) {
    return driver_call("cuStreamSynchronize", [&] {
        Stream& stream = usable_stream(handle);
        if (stream.capture)
            stream.break_capture("the stream is capturing");
        require_no_capture_forbids();
        ++counter("stream_waits");
        stream.finish();
    });
}

bool sim::synchronize_context() {
    const Context* context = &current_context();
    bool met_capture = false;
    for (const auto& [handle, stream] : Streams::all()) {
        if (stream->context != context)
            continue;
        if (stream->capture)
            met_capture = stream->capture->invalidated = true;
        stream->finish();
    }
    return met_capture;
}

// This is how another user of CUDA invalidates a capture, which is no violation by either side.
CUresult cuCtxSynchronize() {
    return driver_call("cuCtxSynchronize", [&] {
        if (synchronize_context())
            throw Failure<CUresult>{CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED};
    });
}
