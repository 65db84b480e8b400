// Events read their stream's clock, which counts work and measures nothing.
#include "driver/stream.h"

using namespace sim;

namespace {

struct Record {
    std::weak_ptr<Stream> stream;
    bool captured;
    std::optional<int64_t> time;
};

struct Event {
    Context* context;
    unsigned flags;
    std::shared_ptr<Record> latest;
};

using Events = Handles<Event, CUDA_ERROR_INVALID_HANDLE>;

const Event& uncaptured_event(CUevent handle) {
    const Event& event = Events::get(handle);
    require_owner(event.context, "the event");
    require(!event.latest || !event.latest->captured, CUDA_ERROR_CAPTURED_EVENT,
            "the event was last recorded during a capture");
    return event;
}

void reach(const std::shared_ptr<Record>& record) {
    if (const auto stream = record ? record->stream.lock() : nullptr)
        while (!record->time && !stream->pending.empty())
            stream->run_next();
}

int64_t time_of(CUevent handle) {
    const Event& event = uncaptured_event(handle);
    require(event.latest && !(event.flags & CU_EVENT_DISABLE_TIMING), CUDA_ERROR_INVALID_HANDLE,
            "the event was never recorded, or has timing disabled");
    require(event.latest->time.has_value(), CUDA_ERROR_NOT_READY, "nothing waited for the event");
    return *event.latest->time;
}

} // namespace

CUresult cuEventCreate(CUevent* handle, unsigned flags) {
    return driver_call("cuEventCreate",
                       [&] { Events::create(handle, {&current_context(), flags, nullptr}); });
}

CUresult cuEventDestroy(CUevent handle) {
    return driver_call("cuEventDestroy", [&] {
        require_owner(Events::get(handle).context, "the event");
        Events::destroy(handle);
    });
}

CUresult cuEventRecord(CUevent handle, CUstream stream_handle) {
    return driver_call("cuEventRecord", [&] {
        Stream& stream = usable_stream(stream_handle);
        Event& event = Events::get(handle);
        require_owner(event.context, "the event");
        const auto record = std::make_shared<Record>(
            Record{Streams::share(stream_handle), stream.capture.has_value(), std::nullopt});
        if (!record->captured)
            stream.submit({"an event", [record, &stream] { record->time = stream.clock; }, 0});
        event.latest = record;
        ++counter("event_records");
    });
}

CUresult cuEventSynchronize(CUevent handle) {
    return driver_call("cuEventSynchronize", [&] {
        const auto record = uncaptured_event(handle).latest;
        require_no_capture_forbids();
        ++counter("stream_waits");
        reach(record);
        current_context();
    });
}

CUresult cuStreamWaitEvent(CUstream stream_handle, CUevent handle, unsigned flags) {
    return driver_call("cuStreamWaitEvent", [&] {
        Stream& stream = usable_stream(stream_handle);
        require(flags == 0, CUDA_ERROR_INVALID_VALUE, "flags are not simulated");
        if (stream.capture)
            stream.break_capture("waiting for an event is not simulated");
        const auto record = uncaptured_event(handle).latest;
        stream.submit({"a wait", [] {}, 0, [record] { reach(record); }});
    });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
    return driver_call("cuEventElapsedTime", [&] {
        const int64_t begin = time_of(start);
        *milliseconds = static_cast<float>(time_of(end) - begin) * 1e-6f;
    });
}
