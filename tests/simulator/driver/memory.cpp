// The driver's calls that allocate, copy and fill.
#include "driver/allocation.h"
#include "driver/execution.h"
#include "driver/stream.h"

#include <cstring>

using namespace sim;

namespace {

char* pointer(CUdeviceptr address) { return reinterpret_cast<char*>(address); }

// The client's own memory that it has pinned: the size of each range, by its start.
auto& registered() { return immortal<std::map<const char*, size_t>>(); }

bool is_registered(const void* host, size_t bytes) {
    const char* const start = static_cast<const char*>(host);
    auto range = registered().lower_bound(start + bytes);
    if (range == registered().begin() || (--range, range->first + range->second <= start))
        return false;
    require(range->first <= start && start + bytes <= range->first + range->second,
            CUDA_ERROR_INVALID_VALUE, "the range is registered only in part");
    return true;
}

bool is_pinned(const void* host, size_t bytes) {
    require(host, CUDA_ERROR_INVALID_VALUE, "the host pointer is null");
    if (is_registered(host, bytes))
        return true;
    const Allocation* allocation = find_allocation(host);
    if (allocation &&
        (allocation->kind != Allocation::Kind::pinned || !allocation->holds(host, bytes)))
        violate(CUDA_ERROR_INVALID_VALUE, "the host side takes ", bytes, " bytes at ",
                allocation->locate(host));
    return allocation;
}

void refuse_pageable_capture(Stream& stream) {
    if (stream.capture)
        stream.break_capture("a graph would keep the address of pageable memory");
}

void transfer(void* target, const void* source, size_t bytes) {
    std::memcpy(target, source, bytes);
    ++counter("copies");
    counter("copied_bytes") += bytes;
}

void submit_copy(Stream& stream, void* target, const void* source, size_t bytes) {
    const auto open = [=](auto* side) {
        return is_registered(side, bytes) ? side : touch(side, bytes);
    };
    stream.submit({"a copy", [=] { transfer(open(target), open(source), bytes); }});
}

} // namespace

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
    const auto body = [&] {
        require_no_capture_forbids();
        require(bytes > 0, CUDA_ERROR_INVALID_VALUE, "the size is 0");
        *address = reinterpret_cast<CUdeviceptr>(allocate(Allocation::Kind::device, bytes).data());
    };
    return driver_call("cuMemAlloc", body, CUDA_ERROR_OUT_OF_MEMORY);
}

CUresult cuMemFree(CUdeviceptr address) {
    return driver_call("cuMemFree", [&] {
        require_no_capture_forbids();
        if (address)
            release(Allocation::Kind::device, pointer(address));
    });
}

CUresult cuMemHostAlloc(void** address, size_t bytes, unsigned flags) {
    const auto body = [&] {
        require_no_capture_forbids();
        require(bytes > 0, CUDA_ERROR_INVALID_VALUE, "the size is 0");
        require(flags < 8, CUDA_ERROR_INVALID_VALUE, "unknown flags ", flags);
        *address = allocate(Allocation::Kind::pinned, bytes).data();
    };
    return driver_call("cuMemHostAlloc", body, CUDA_ERROR_OUT_OF_MEMORY);
}

CUresult cuMemFreeHost(void* address) {
    return driver_call("cuMemFreeHost", [&] {
        require_no_capture_forbids();
        if (address)
            release(Allocation::Kind::pinned, address);
    });
}

CUresult cuMemHostRegister(void* address, size_t bytes, unsigned flags) {
    const auto body = [&] {
        current_context();
        require_no_capture_forbids();
        require(address && bytes > 0 && flags <= CU_MEMHOSTREGISTER_PORTABLE,
                CUDA_ERROR_INVALID_VALUE, "the range is empty, or the flags are not simulated");
        require(!is_pinned(address, bytes), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED,
                "the range is pinned already");
        registered()[static_cast<char*>(address)] = bytes;
        counter("live_pinned_bytes") += bytes;
        ++counter("pinned_allocations");
    };
    return driver_call("cuMemHostRegister", body, CUDA_ERROR_OUT_OF_MEMORY);
}

CUresult cuMemHostUnregister(void* address) {
    return driver_call("cuMemHostUnregister", [&] {
        current_context();
        require_no_capture_forbids();
        const auto range = registered().extract(static_cast<char*>(address));
        require(!range.empty(), CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, address,
                " is not the start of a registered range");
        counter("live_pinned_bytes") -= range.mapped();
    });
}

CUresult cuMemGetInfo(size_t* free, size_t* total) {
    return driver_call("cuMemGetInfo", [&] {
        *free = card().memory_bytes - current_context().allocated_bytes;
        *total = card().memory_bytes;
    });
}

CUresult cuPointerGetAttribute(void* data, CUpointer_attribute attribute, CUdeviceptr address) {
    return driver_call("cuPointerGetAttribute", [&] {
        const Allocation* allocation = find_allocation(pointer(address));
        // Asking about an unknown address breaks no rule.
        if (!allocation || !allocation->holds(pointer(address), 1))
            throw Failure<CUresult>{CUDA_ERROR_INVALID_VALUE};
        int& answer = *static_cast<int*>(data);
        if (attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
            answer = allocation->kind == Allocation::Kind::pinned ? CU_MEMORYTYPE_HOST
                                                                  : CU_MEMORYTYPE_DEVICE;
        else if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
            answer = &allocation->context - contexts().data();
        else
            violate(CUDA_ERROR_INVALID_VALUE, "attribute ", attribute, " is not simulated");
    });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr target, const void* source, size_t bytes, CUstream handle) {
    return driver_call("cuMemcpyHtoDAsync", [&] {
        Stream& stream = usable_stream(handle);
        if (bytes == 0)
            return;
        require_device_range(pointer(target), bytes, "the target");
        if (is_pinned(source, bytes))
            return submit_copy(stream, pointer(target), source, bytes);
        // Pageable memory is staged before the call returns, and reaches the device later.
        refuse_pageable_capture(stream);
        const auto staged = std::make_shared<std::string>(static_cast<const char*>(source), bytes);
        stream.submit(
            {"a copy", [=] { transfer(touch(pointer(target), bytes), staged->data(), bytes); }});
    });
}

CUresult cuMemcpyDtoHAsync(void* target, CUdeviceptr source, size_t bytes, CUstream handle) {
    return driver_call("cuMemcpyDtoHAsync", [&] {
        Stream& stream = usable_stream(handle);
        if (bytes == 0)
            return;
        require_device_range(pointer(source), bytes, "the source");
        if (is_pinned(target, bytes))
            return submit_copy(stream, target, pointer(source), bytes);
        // A copy to pageable memory blocks the host.
        refuse_pageable_capture(stream);
        stream.submit({"a copy", [=] { transfer(target, touch(pointer(source), bytes), bytes); }});
        stream.finish();
    });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr target, CUdeviceptr source, size_t bytes, CUstream handle) {
    return driver_call("cuMemcpyDtoDAsync", [&] {
        Stream& stream = usable_stream(handle);
        if (bytes == 0)
            return;
        require_device_range(pointer(target), bytes, "the target");
        require_device_range(pointer(source), bytes, "the source");
        require(target + bytes <= source || source + bytes <= target, CUDA_ERROR_INVALID_VALUE,
                "the source and the target overlap");
        submit_copy(stream, pointer(target), pointer(source), bytes);
    });
}

CUresult cuMemsetD8Async(CUdeviceptr target, unsigned char value, size_t bytes, CUstream handle) {
    return driver_call("cuMemsetD8Async", [&] {
        Stream& stream = usable_stream(handle);
        if (bytes == 0)
            return;
        require_device_range(pointer(target), bytes, "the target");
        stream.submit(
            {"a fill", [=] { std::memset(touch(pointer(target), bytes), value, bytes); }});
    });
}
