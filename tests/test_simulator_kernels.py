"""The simulator runs kernels as CUDA defines them, and catches those that break its rules."""

import ctypes
from ctypes import c_int, c_longlong

import ml_dtypes
import numpy as np
import pytest

from simulator.client import CallError, offset

PTX = '#include "ptx.cuh"'
THREAD = "const long long i = 1ll * blockIdx.x * blockDim.x + threadIdx.x;"


@pytest.fixture
def cuda(simulated_cuda):
    return simulated_cuda


def run(cuda, body, blocks=1, threads=64, preamble=""):
    """Run a kernel that has one int for each thread in `out`."""
    out = cuda.upload(np.zeros(blocks * threads, np.int32))
    cuda.launch(cuda.kernel("int* out", THREAD + body, preamble), blocks, threads, out)
    return cuda.download(out, blocks * threads, np.int32)


def test_arguments_are_copied_at_the_launch(cuda):
    class Affine(ctypes.Structure):
        _fields_ = [("scale", ctypes.c_char), ("shift", ctypes.c_double)]

    kernel = cuda.kernel(
        "float* __restrict__ out, // a comment\n Affine f, int count",
        THREAD + "if (i < count) out[i] = rsqrt(float(i * f.scale + f.shift));",
        "struct Affine { char scale; double shift; };",
    )
    out, affine = cuda.allocate(4000), Affine(3, 1.0)
    cuda.launch(kernel, 4, 256, out, affine, c_int(1000))
    affine.shift = 9
    expected = (np.arange(1000) * 3 + 1) ** -0.5
    np.testing.assert_allclose(cuda.download(out, 1000, np.float32), expected, rtol=1e-6)


def test_barriers_and_shuffles_inside_a_template(cuda):
    block_sum = """
        template <class T> __device__ __forceinline__ T block_sum(T value) {
            __shared__ alignas(16) T partial[8];
            #pragma unroll
            for (int bit = 16; bit; bit /= 2) value += __shfl_xor_sync(~0u, value, bit);
            if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = value;
            __syncthreads();
            T total = 0;
            for (int warp = 0; warp < 8; ++warp) total += partial[warp];
            return total;
        }"""
    result = run(cuda, "out[i] = block_sum(i) + block_sum(0.5);", 5, 256, block_sum)
    sums = np.arange(5 * 256).reshape(5, 256).sum(axis=1) + 128
    np.testing.assert_array_equal(result, np.repeat(sums, 256))


@pytest.mark.parametrize(
    ("shuffle", "source"),
    [
        ("__shfl_sync(~0u, i, 5)", lambda i: i // 32 * 32 + 5),
        ("__shfl_sync(~0u, i, 9, 8)", lambda i: i // 8 * 8 + 1),
        ("__shfl_xor_sync(~0u, float(i), 3)", lambda i: i ^ 3),
        ("__shfl_up_sync(~0u, double(i), 2)", lambda i: i - 2 * (i % 32 >= 2)),
        ("__shfl_down_sync(~0u, int(i), 2)", lambda i: i + 2 * (i % 32 < 30)),
    ],
)
def test_shuffles(cuda, shuffle, source):
    np.testing.assert_array_equal(run(cuda, f"out[i] = {shuffle};"), source(np.arange(64)))


def test_threads_and_blocks_run_out_of_order(cuda):
    body = "out[i] = atomicAdd(count, 1);"
    out, count = cuda.allocate(4 * 64 * 64), cuda.upload(np.zeros(1, np.int32))
    cuda.launch(cuda.kernel("int* out, int* count", THREAD + body), 64, 64, out, count)
    turns = cuda.download(out, (64, 64), np.int32)
    assert sorted(turns.flat) == list(range(64 * 64))
    assert list(turns[0]) != sorted(turns[0])
    assert list(turns[:, 0]) != sorted(turns[:, 0])


@pytest.mark.parametrize("barrier", ["", "__syncwarp();", "__syncthreads();"])
def test_only_a_barrier_makes_another_warps_writes_visible(cuda, barrier):
    body = f"__shared__ int s[64]; s[i] = i; {barrier} out[i] = s[63 - i];"
    correct = np.array_equal(run(cuda, body), np.arange(64)[::-1])
    assert correct == (barrier == "__syncthreads();")


def test_shared_memory_starts_poisoned_in_every_block(cuda):
    body = "__shared__ int s[64]; out[i] = s[threadIdx.x]; __syncthreads(); s[threadIdx.x] = 7;"
    np.testing.assert_array_equal(run(cuda, body, blocks=3), -1)


@pytest.mark.parametrize(
    ("body", "status", "reason"),
    [
        ("out[i + 1] = 0;", "ILLEGAL_ADDRESS", "offset 256 of a device allocation of 256 bytes"),
        ("out[i - 1] = 0;", "ILLEGAL_ADDRESS", "a write just outside"),
        ("out[i] = *(int*)(8ll * out[0]);", "ILLEGAL_ADDRESS", "outside every allocation"),
        ("__shared__ int s[63]; s[i] = 1; out[i] = s[0];", "ILLEGAL_ADDRESS", "past an array"),
        ("Four f = *(Four*)(out + 2); out[i] = f.v[i % 4];", "MISALIGNED", "program.cu:3"),
        ("*(Four*)(out + 1) = Four{};", "MISALIGNED", "misaligned"),
        ("if (i < 40) __syncthreads();", "LAUNCH_FAILED", "only 40 of 64 threads reach"),
        ("if (i < 32) __syncthreads();\nelse __syncthreads();", "LAUNCH_FAILED", "different"),
        ("if (i != 3) out[i] = __shfl_sync(~0u, 1, 0);", "LAUNCH_FAILED", "only 31 of 32 lanes"),
        ("out[i] = 100 / out[i];", "LAUNCH_FAILED", "division by zero"),
    ],
)
def test_a_faulty_kernel_gives_a_sticky_error(cuda, simulator, body, status, reason):
    with simulator.expect_violation(reason):
        with pytest.raises(CallError, match=status):
            run(cuda, body, preamble="struct alignas(16) Four { int v[4]; };")
        with pytest.raises(CallError, match=status):
            cuda.allocate(1)


@pytest.mark.parametrize(
    ("blocks", "threads", "reason"),
    [(0, 32, "a grid of"), (1, 1025, "a block of"), (1, 512, "__launch_bounds__")],
)
def test_launch_limits(cuda, simulator, blocks, threads, reason):
    with simulator.expect_violation(reason), pytest.raises(CallError, match="INVALID_VALUE"):
        cuda.launch(cuda.kernel("", ""), blocks, threads)


def test_a_kernel_cannot_take_pageable_memory(cuda, simulator):
    array = np.zeros(1)
    with simulator.expect_violation("pageable"), pytest.raises(CallError):
        cuda.launch(cuda.kernel("int*", ""), 1, 1, ctypes.c_void_p(array.ctypes.data))


def test_indices_past_two_to_the_31(cuda):
    size = 2**35
    data = cuda.allocate(size)
    kernel = cuda.kernel("char* data, long long at", "data[at] = 7;")
    cuda.launch(kernel, 1, 1, data, c_longlong(size - 1))
    assert list(cuda.download(offset(data, size - 2), 2, np.int8)) == [-1, 7]


@pytest.mark.parametrize(
    ("source", "architecture", "reason"),
    [
        ("#include <stdint.h>", 90, "stdint.h"),
        ("static_assert(__CUDA_ARCH__ == 900);", 75, "static assertion"),
        (
            PTX + '\nextern "C" __global__ void k(unsigned* p) { *p = ptx_f32_to_tf32(1); }',
            75,
            "not declared",
        ),
        ("", 70, "sm_75 or later"),
    ],
)
def test_programs_that_do_not_compile(cuda, simulator, source, architecture, reason):
    with simulator.expect_violation(reason), pytest.raises(CallError):
        cuda.compile(source, architecture)


def test_a_cubin_runs_only_on_its_architecture(cuda, simulator):
    with simulator.expect_violation("sm_75"), pytest.raises(CallError, match="NO_BINARY"):
        cuda.create("cuModuleLoadData", None, cuda.compile(PTX, 75))


def test_f16_conversions_match_numpy(cuda):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    finite = np.sort(halves[np.isfinite(halves)]).astype(np.float32)
    ties = np.append((finite[1:] + finite[:-1]) / 2, np.float32([65520, -65520, 1e30, np.nan]))
    floats = np.concatenate([finite, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
    data = cuda.upload(floats)
    body = THREAD + "x[i] = ptx_f16_to_f32(ptx_f32_to_f16(x[i]));"
    cuda.launch(cuda.kernel("float* x", body, PTX), floats.size, 1, data)
    with np.errstate(over="ignore"):
        expected = floats.astype(np.float16)
    np.testing.assert_array_equal(cuda.download(data, floats.size, np.float32), expected)


def test_tf32_rounds_ties_away_from_zero(cuda):
    body = "out[i] = ptx_f32_to_tf32(__int_as_float(0x3f800fff + i));"
    assert list(run(cuda, body, threads=2, preamble=PTX)) == [0x3F800000, 0x3F802000]


def fragments(matrix, packed):
    """Split a matrix as the manual's figures do: into tiles of 8 rows, down and then across."""
    tiles = matrix.reshape(-1, 8, 2, 4, packed)  # tile row, group, tile column, thread, element
    return np.ascontiguousarray(tiles.transpose(1, 3, 2, 0, 4))


@pytest.mark.parametrize(
    ("instruction", "dtype"),
    [("k16_f16", np.float16), ("k16_bf16", ml_dtypes.bfloat16), ("k8_tf32", np.float32)],
)
def test_mma_and_its_wrong_twin(cuda, simulator, instruction, dtype):
    packed = 4 // np.dtype(dtype).itemsize
    a, b = np.split(np.random.default_rng(0).integers(-8, 8, (24, 8 * packed)), [16])
    kernel = cuda.kernel(
        "float (*c)[4], const unsigned (*a)[4], const unsigned (*b)[2]",
        THREAD + f"ptx_mma_m16n8{instruction}(c[i], a[i], b[i]);",
        PTX,
    )

    def multiply():
        c = cuda.upload(np.ones(128, np.float32))
        factors = [cuda.upload(fragments(matrix, packed).astype(dtype)) for matrix in (a, b)]
        cuda.launch(kernel, 1, 32, c, *factors)
        return cuda.download(c, (8, 4, 2, 2), np.float32).transpose(2, 0, 1, 3).reshape(16, 8)

    np.testing.assert_array_equal(multiply(), a @ b.T + 1)
    with simulator.wrong_mma():
        assert not np.array_equal(multiply(), a @ b.T + 1)
