// The device memory that one library call reads and writes.
#pragma once

#include "core/controls.h"
#include "driver/allocation.h"
#include "driver/clock.h"
#include "driver/execution.h"

#include <cstring>

namespace sim {

struct Buffer {
    const char* name;
    const void* data;
    size_t bytes;
    size_t alignment;

    bool overlaps(const Buffer& other) const {
        const auto end = [](const Buffer& b) { return static_cast<const char*>(b.data) + b.bytes; };
        return bytes > 0 && other.bytes > 0 && data < end(other) && other.data < end(*this);
    }
};

struct Buffers {
    std::vector<Buffer> inputs;
    Buffer output;
    Buffer workspace;

    std::vector<Buffer> all() const {
        std::vector<Buffer> buffers = inputs;
        buffers.insert(buffers.end(), {output, workspace});
        return buffers;
    }

    // Requires aligned device memory, in which nothing that is written overlaps anything else.
    template <class Status> void check(Status invalid, Status misaligned) const {
        for (const Buffer& buffer : all()) {
            if (buffer.bytes == 0)
                continue;
            require(buffer.data, invalid, buffer.name, " is null");
            require(reinterpret_cast<uintptr_t>(buffer.data) % buffer.alignment == 0, misaligned,
                    buffer.name, " (", buffer.data, ") is not aligned to ", buffer.alignment,
                    " bytes");
            require_device_range(buffer.data, buffer.bytes, buffer.name);
        }
        for (const Buffer& input : inputs)
            for (const Buffer& written : {output, workspace})
                require(!input.overlaps(written), invalid, input.name, " overlaps ", written.name);
        require(!output.overlaps(workspace), invalid, output.name, " overlaps the workspace");
    }

    // Of a product whose weights are one of the inputs.
    int64_t time(double weight_bytes, double depth, double results, int rank) const {
        if (switched_on("QUICK_LIBRARIES"))
            return rank;
        double bytes = output.bytes;
        for (const Buffer& input : inputs)
            bytes += input.bytes;
        return library_time(weight_bytes, bytes - weight_bytes, depth, 2 * depth * results, rank);
    }

    // Opens the buffers to the running work, and leaves rubbish in the workspace.
    void touch_all() const {
        for (const Buffer& buffer : all())
            touch_range(buffer.data, buffer.bytes);
        if (workspace.bytes > 0)
            std::memset(const_cast<void*>(workspace.data), poison, workspace.bytes);
    }
};

} // namespace sim
