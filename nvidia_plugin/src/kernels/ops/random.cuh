// Streams of random words. `*inference` counts the inferences, so that each gets new ones.
#pragma once

#include "core/flat_grid.cuh"

/// Philox 4x32-10 (Salmon and others, 2011). A thread makes four words.
DEVICE void philox(u32* result, const u64* inference, i64 words, i64 key, i64 stream, i64 skip) {
    const i64 own = thread_number();
    const u64 counter = *inference * u64(skip) + u64(own);
    u32 state[] = {u32(counter), u32(counter >> 32), u32(stream), u32(u64(stream) >> 32)};
#pragma unroll
    for (u32 round = 0; round < 10; ++round) {
        const u64 low = u64(0xD2511F53) * state[0], high = u64(0xCD9E8D57) * state[2];
        state[0] = u32(high >> 32) ^ state[1] ^ (u32(key) + round * 0x9E3779B9);
        state[1] = u32(high);
        state[2] = u32(low >> 32) ^ state[3] ^ (u32(u64(key) >> 32) + round * 0xBB67AE85);
        state[3] = u32(low);
    }
#pragma unroll
    for (int k = 0; k < 4; ++k)
        if (own * 4 + k < words)
            result[own * 4 + k] = state[k];
}

/// MT19937 (Matsumoto and Nishimura, 1998), by one block. It cannot skip ahead, so each inference
/// has a seed of its own.
DEVICE void mersenne_twister(u32* result, const u64* inference, i64 words, i64 seed) {
    // A word depends on none of the 226 before it.
    constexpr u32 degree = 624, middle = 397, independent = degree - middle, ring = 1024;
    __shared__ u32 state[ring];
    if (threadIdx.x == 0) {
        state[0] = u32(seed) + u32(*inference) * 0x9E3779B9;
        for (u32 k = 1; k < degree; ++k)
            state[k] = 1812433253 * (state[k - 1] ^ state[k - 1] >> 30) + k;
    }
    for (i64 done = 0; done < words; done += independent) {
        __syncthreads();
        const i64 k = done + threadIdx.x;
        if (threadIdx.x >= independent || k >= words)
            continue;
        const u32 joined = (state[k % ring] & 0x80000000) | (state[(k + 1) % ring] & 0x7fffffff);
        u32 word = state[(k + middle) % ring] ^ joined >> 1 ^ (joined & 1 ? 0x9908b0df : 0);
        state[(k + degree) % ring] = word;
        word ^= word >> 11;
        word ^= word << 7 & 0x9d2c5680;
        word ^= word << 15 & 0xefc60000;
        result[k] = word ^ word >> 18;
    }
}
