// What feeds the tensor cores from sm_80 on. Shared memory is addressed by its 32-bit offsets.
#pragma once

#include "core/types.cuh"

extern __shared__ __align__(16) char dynamic_shared[];

DEVICE u32 shared_offset(const void* address) { return u32(__cvta_generic_to_shared(address)); }

/// Starts to copy 4, 8 or 16 bytes, or to write zeros. The source is a valid address either way.
template <int Bytes = 16> DEVICE void copy_async(u32 target, const void* source, bool present) {
    const u64 address = __cvta_generic_to_global(source);
    if constexpr (Bytes == 16)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(target), "l"(address),
                     "r"(present ? 16 : 0)
                     : "memory");
    else
        asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(target), "l"(address),
                     "n"(Bytes), "r"(present ? Bytes : 0)
                     : "memory");
}

/// Waits for this thread's copies. A barrier then shows them to the others.
DEVICE void wait_for_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

/// Makes a group of the copies so far, for the wait that spares the latest groups.
DEVICE void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }
template <int Groups> DEVICE void wait_for_all_copies_but() {
    asm volatile("cp.async.wait_group %0;" ::"n"(Groups) : "memory");
}

/// A barrier for all threads of a cluster of so many blocks. More than one needs sm_90.
template <int Blocks> DEVICE void meet_in_cluster() {
    if constexpr (Blocks == 1) {
        __syncthreads();
    } else {
        __syncwarp();
        asm volatile("barrier.cluster.arrive.aligned;\nbarrier.cluster.wait.aligned;" ::: "memory");
    }
}

/// The same place in the shared memory of the block of this rank.
template <int Blocks, class T> DEVICE const T* in_block_of_cluster(const T* own, u32 rank) {
    if constexpr (Blocks > 1)
        asm("mapa.u64 %0, %0, %1;" : "+l"(own) : "r"(rank));
    return own;
}

/// Lanes 8m to 8m + 7 give the rows of 16 bytes of matrix m. A lane gets word lane % 4 of row
/// lane / 4 of each.
template <int Count> DEVICE void load_matrices(u32 (&words)[Count], u32 row) {
    if constexpr (Count == 2)
        asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
                     : "=r"(words[0]), "=r"(words[1])
                     : "r"(row)
                     : "memory");
    else
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                     : "r"(row)
                     : "memory");
}

/// The same for the transposes of matrices of 16-bit elements.
DEVICE void load_transposed(u32 (&words)[4], u32 row) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(row)
                 : "memory");
}

/// The tensor cores would cut f32 short, so it is rounded to TF32 first.
template <class T, int Count> DEVICE void round_for_mma(u32 (&words)[Count]) {
    if constexpr (is_same<T, f32>)
#pragma unroll
        for (u32& word : words)
            asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(word) : "f"(__uint_as_float(word)));
}

/// Two numbers as the 16-bit elements of a word.
template <class T> DEVICE u32 pair_of(f32 low, f32 high) {
    u32 word;
    if constexpr (is_same<T, f16>)
        asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
    else
        asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
    return word;
}

/// c[16 x 8] += a[16 x 32 bytes] b[32 bytes x 8]. With g = lane / 4 and t = lane % 4, a lane holds
///   a: rows g, g + 8, g, g + 8 at words t, t, t + 4, t + 4;
///   b: column g at words t, t + 4;
///   c: rows g, g, g + 8, g + 8 at columns 2t, 2t + 1, 2t, 2t + 1.
template <class T> DEVICE void multiply_add(f32 (&c)[4], const u32 (&a)[4], u32 b0, u32 b1) {
#define MMA(shape, type)                                                                           \
    asm volatile("mma.sync.aligned." shape ".row.col.f32." type "." type ".f32 "                   \
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                 \
                 : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])                                  \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
    if constexpr (is_same<T, f32>)
        MMA("m16n8k8", "tf32");
    else if constexpr (is_same<T, f16>)
        MMA("m16n8k16", "f16");
    else
        MMA("m16n8k16", "bf16");
#undef MMA
}
