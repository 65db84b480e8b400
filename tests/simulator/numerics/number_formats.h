// Conversions between float and the narrow formats, for kernels and libraries alike.
#pragma once

namespace sim {

template <class To, class From> inline To bits_as(From value) {
    static_assert(sizeof(To) == sizeof(From));
    To result;
    __builtin_memcpy(&result, &value, sizeof result);
    return result;
}

inline float f16_to_f32(unsigned short half) {
    const unsigned sign = (half & 0x8000u) << 16, magnitude = (half & 0x7fffu) << 13;
    if ((half & 0x7c00u) == 0x7c00u)
        return bits_as<float>(sign | 0x7f800000u | magnitude);
    if ((half & 0x7c00u) == 0)
        return bits_as<float>(sign | bits_as<unsigned>((half & 0x3ffu) * 0x1p-24f));
    return bits_as<float>(sign | (magnitude + (112u << 23)));
}

// Rounds to nearest, ties to even.
inline unsigned short f32_to_f16(float value) {
    const unsigned bits = bits_as<unsigned>(value);
    const unsigned sign = bits >> 16 & 0x8000u, magnitude = bits & 0x7fffffffu;
    if (magnitude > 0x7f800000u)
        return 0x7fff;
    if (magnitude >= bits_as<unsigned>(65520.0f))
        return sign | 0x7c00u;
    // At 0.5 a float's last bit is worth the smallest half, so the addition does the rounding.
    if (magnitude < bits_as<unsigned>(0x1p-14f))
        return sign | (bits_as<unsigned>(bits_as<float>(magnitude) + 0.5f) & 0x7ffu);
    return sign | (magnitude - (112u << 23) + 0xfffu + (magnitude >> 13 & 1)) >> 13;
}

inline float bf16_to_f32(unsigned short value) { return bits_as<float>(unsigned{value} << 16); }

// Rounds to nearest, ties to even.
inline unsigned short f32_to_bf16(float value) {
    const unsigned bits = bits_as<unsigned>(value);
    return value != value ? 0x7fff : (bits + 0x7fffu + (bits >> 16 & 1)) >> 16;
}

constexpr unsigned tf32_mask = 0xffffe000u;

// Rounds to nearest, ties away from zero.
inline unsigned f32_to_tf32(float value) {
    return (value != value ? 0x7fffffffu : bits_as<unsigned>(value) + 0x1000u) & tf32_mask;
}

} // namespace sim
