#include "plugin/export/crc32.hpp"

#include <array>

namespace ov::nvidia_gpu {
namespace {

constexpr size_t block_bytes = 16;

/// Row k holds the remainder of each byte when k zero bytes follow it.
constexpr auto remainders = [] {
    std::array<std::array<uint32_t, 256>, block_bytes> rows{};
    for (uint32_t byte = 0; byte < 256; ++byte) {
        uint32_t remainder = byte;
        for (auto& row : rows) {
            for (int bit = 0; bit < 8; ++bit)
                remainder = (remainder >> 1) ^ (remainder & 1 ? 0xEDB88320 : 0);
            row[byte] = remainder;
        }
    }
    return rows;
}();

} // namespace

uint32_t crc32(std::string_view bytes, uint32_t earlier) {
    uint32_t state = ~earlier;
    // The look-ups of a block are independent, which makes it several times faster.
    for (; bytes.size() >= block_bytes; bytes.remove_prefix(block_bytes)) {
        uint32_t next = 0;
#pragma GCC unroll 16
        for (size_t k = 0; k < block_bytes; ++k)
            next ^=
                remainders[block_bytes - 1 - k][uint8_t(bytes[k] ^ (k < 4 ? state >> 8 * k : 0))];
        state = next;
    }
    for (const char byte : bytes)
        state = (state >> 8) ^ remainders[0][uint8_t(byte ^ state)];
    return ~state;
}

} // namespace ov::nvidia_gpu
