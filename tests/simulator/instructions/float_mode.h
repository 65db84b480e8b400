// PTX's rounding modifiers and `.ftz`, as modes of the host's floating-point unit.
#pragma once

#include <pmmintrin.h>

namespace ptx {

class FloatMode {
public:
    static constexpr unsigned nearest = _MM_ROUND_NEAREST, down = _MM_ROUND_DOWN, up = _MM_ROUND_UP,
                              toward_zero = _MM_ROUND_TOWARD_ZERO,
                              flush = _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON;

    explicit FloatMode(unsigned mode) { _mm_setcsr(_MM_MASK_MASK | mode); }
    FloatMode(const FloatMode&) = delete;
    ~FloatMode() { _mm_setcsr(outer_); }

private:
    const unsigned outer_ = _mm_getcsr();
};

} // namespace ptx
