// What the simulated cards say about themselves.
#include "core/controls.h"
#include "driver/context.h"

#include <cstdio>

using namespace sim;

const Card& sim::card() {
    static const Card cards[] = {
        {"T4", 75, 40, 1024, 65536, 65536, 4 << 20, 15ull << 30},
        {"RTX 3090", 86, 82, 1536, 101376, 102400, 6 << 20, 24ull << 30},
        {"H100", 90, 132, 2048, 232448, 233472, 50 << 20, 80ull << 30},
        {"RTX 5090", 120, 170, 1536, 101376, 102400, 96 << 20, 32ull << 30}};
    static const Card chosen = [] {
        const int architecture = static_cast<int>(setting("ARCHITECTURE", 90));
        Card other = cards[2];
        other.name = "GPU";
        other.architecture = architecture;
        for (const Card& card : cards)
            if (card.architecture == architecture)
                return card;
        return other;
    }();
    return chosen;
}

namespace {

int attribute_value(CUdevice_attribute attribute, CUdevice device) {
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
        return card().architecture / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
        return card().architecture % 10;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
        return card().multiprocessors;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR:
        return card().threads_per_multiprocessor;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
        return card().shared_bytes_opt_in;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR:
        return card().shared_bytes_per_multiprocessor;
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE:
        return card().l2_bytes;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK:
        return 48 << 10;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y:
        return 1024;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z:
        return 64;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X:
        return INT32_MAX;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y:
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z:
        return 65535;
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR:
        return 65536;
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE:
        return 32;
    case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID:
        return device + 1;
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
    case CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY:
    case CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS:
        return 1;
    case CU_DEVICE_ATTRIBUTE_INTEGRATED:
    case CU_DEVICE_ATTRIBUTE_COMPUTE_MODE:
    case CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID:
    case CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID:
        return 0;
    default:
        violate(CUDA_ERROR_INVALID_VALUE, "attribute ", attribute, " is not simulated");
    }
}

} // namespace

CUresult cuDriverGetVersion(int* version) {
    return api_call("cuDriverGetVersion", CUDA_ERROR_INVALID_VALUE,
                    [&] { *version = static_cast<int>(setting("DRIVER_VERSION", 13000)); });
}

CUresult cuDeviceGetCount(int* count) {
    return driver_call("cuDeviceGetCount", [&] { *count = static_cast<int>(contexts().size()); });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
    return driver_call("cuDeviceGet", [&] {
        context_of(ordinal);
        *device = ordinal;
    });
}

CUresult cuDeviceGetName(char* name, int capacity, CUdevice device) {
    return driver_call("cuDeviceGetName", [&] {
        context_of(device);
        std::snprintf(name, capacity, "NVIDIA %s (simulated)", card().name);
    });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
    return driver_call("cuDeviceGetAttribute", [&] {
        context_of(device);
        *value = attribute_value(attribute, device);
    });
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) {
    return driver_call("cuDeviceTotalMem", [&] {
        context_of(device);
        *bytes = card().memory_bytes;
    });
}
