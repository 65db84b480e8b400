"""The simulator runs kernels as CUDA defines them, and catches those that break its rules."""

import ctypes
import os
import uuid
from ctypes import c_int, c_longlong
from pathlib import Path

import numpy as np
import pytest

from simulator.client import CallError, offset
from simulator.control import Profile
from simulator.wheels import constants

KERNEL = 'extern "C" __global__ void k(float* p) { %s }'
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
            __shared__ T partial[8];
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


def test_warps_and_blocks_run_out_of_order(cuda):
    body = "out[i] = atomicAdd(count, 1);"
    out, count = cuda.allocate(4 * 64 * 256), cuda.upload(np.zeros(1, np.int32))
    cuda.launch(cuda.kernel("int* out, int* count", THREAD + body), 64, 256, out, count)
    turns = cuda.download(out, (64, 256), np.int32)
    assert sorted(turns.flat) == list(range(64 * 256))
    assert list(turns[0]) != sorted(turns[0])
    assert list(turns[:, 0]) != sorted(turns[:, 0])


def test_lanes_that_part_meet_again(cuda):
    body = """
        int total = 0;
        for (int k = 0; k < i % 7; ++k) total += k % 2 ? atomicAdd(out + i, 0) + k : 1;
        out[i] = __shfl_xor_sync(~0u, total, 1) + __popc(__ballot_sync(~0u, i % 4 == 0));"""
    totals = np.array([sum(k if k % 2 else 1 for k in range(i % 7)) for i in range(64)])
    np.testing.assert_array_equal(run(cuda, body), totals[np.arange(64) ^ 1] + 8)


def test_calls_with_local_arrays_and_constant_tables(cuda):
    preamble = """
        __constant__ int table[3] = {10, 20, 30};
        __device__ __noinline__ int pick(const int* a, int k) { return a[k] + table[k % 3]; }"""
    body = """
        int own[8];
        for (int k = 0; k < 8; ++k) own[k] = i * k;
        out[i] = pick(own, i % 8) - pick(own, 0);"""
    i = np.arange(64)
    np.testing.assert_array_equal(run(cuda, body, preamble=preamble), i * (i % 8) + i % 8 % 3 * 10)


def test_printf(cuda, capfd):
    run(cuda, 'if (i == 5) printf("%s %d%% %lld %.1f\\n", "é", -int(i), i << 40, i / 2.0);')
    assert capfd.readouterr().out == f"é -5% {5 << 40} 2.5\n"


SHARED = "__shared__ int s[64]; const int t = threadIdx.x;"
INVARIANT_LOAD = 'int v; asm volatile("ld.global.nc.u32 %0, [%1];" : "=r"(v) : "l"(out + i));'
# Each body has a fault, which the text in place of {} mends.
RACES = {
    "read after write": (
        SHARED + "s[t] = 0; __syncthreads(); s[t] = t; {} out[i] = s[63 - t];",
        "__syncthreads();",
        "shared memory that",
    ),
    "write after read": (
        SHARED + "s[t] = t; __syncthreads(); out[i] = s[0]; {} if (t == 0) s[0] = 9;"
        "__syncthreads(); out[i] += s[0];",
        "__syncthreads();",
        "shared memory that",
    ),
    "two writes of one value": (
        SHARED + "{} s[0] = blockIdx.x; __syncthreads(); out[i] = s[out[i]];",
        "if (t == 0)",
        "a write of shared memory that thread",
    ),
    "within a warp": (
        SHARED + "s[t] = t; {} out[i] = s[t ^ 1];",
        "__syncwarp();",
        "a read of shared memory that thread",
    ),
    "a shuffle orders nothing": (
        SHARED + "s[t] = t; int v = __shfl_sync(~0u, t, 0); {} out[i] = s[t ^ 1] + v;",
        "__syncwarp();",
        "a read of shared memory that thread",
    ),
    "another warp after __syncwarp": (
        SHARED + "s[t] = 0; __syncthreads(); s[t] = t; __syncwarp(); {} out[i] = s[t ^ 32];",
        "__syncthreads();",
        "shared memory that",
    ),
    "unwritten shared memory": (
        SHARED + "if (t != 9 || blockIdx.x == 0 {}) s[t] = t; __syncthreads(); out[i] = s[63 - t];",
        "|| true",
        "shared memory that the block has not written",
    ),
    "global, within a block": (
        "out[i] = 1; {} int v = out[i ^ 32]; __syncthreads(); out[i] = v;",
        "__syncthreads();",
        "global memory that thread",
    ),
    "global, between blocks": (
        "out[i] = 1; __syncthreads(); int v = out[i ^ 64 {}]; __syncthreads(); out[i] = v;",
        "^ 96",
        "global memory that another block",
    ),
    "a byte of a word": (
        "if (i % 2) out[i] = 1; else ((char*)(out + i))[7 {}] = 1;",
        "- 4",
        "a write of global memory that thread",
    ),
    "an atomic and a read": (
        "atomicAdd(out + blockIdx.x, 1); {} if (i % 64 == 0) out[i + 8] = out[blockIdx.x];",
        "__syncthreads();",
        "global memory that",
    ),
    "ld.global.nc, then a write": (
        INVARIANT_LOAD + "__syncthreads(); {} out[i] = v + 1;",
        "if (v)",
        "ld.global.nc of memory that the launch writes",
    ),
    "a write, then ld.global.nc": (
        "{} out[i] = 1; __syncthreads();" + INVARIANT_LOAD,
        "if (out[i])",
        "ld.global.nc of memory that the launch writes",
    ),
}


@pytest.mark.parametrize("name", RACES)
def test_a_planted_race_is_found_and_its_mended_twin_passes(cuda, simulator, name):
    body, cure, reason = RACES[name]
    run(cuda, body.replace("{}", cure), blocks=2)
    with simulator.expect_violation(reason), pytest.raises(CallError):
        run(cuda, body.replace("{}", ""), blocks=2)


def test_an_unknown_instruction_is_refused_by_name(cuda, simulator):
    reason = "the instruction nanosleep.u32 is not simulated"
    with simulator.expect_violation(reason), pytest.raises(CallError, match="INVALID_PTX"):
        cuda.kernel("", 'asm volatile("nanosleep.u32 5;");')


@pytest.mark.parametrize(
    ("body", "status", "reason"),
    [
        ("out[i + 1] = 0;", "ILLEGAL_ADDRESS", "offset 256 of a device allocation of 256 bytes"),
        ("out[i - 1] = 0;", "ILLEGAL_ADDRESS", "offset -4 of a device allocation"),
        ("out[i] = *(int*)(8ll * out[0]);", "ILLEGAL_ADDRESS", "outside every allocation"),
        (
            "__shared__ int s[63]; s[i] = 1; out[i] = s[i + out[i]];",
            "ILLEGAL_ADDRESS",
            "past an array",
        ),
        ("int a[4] = {}; a[i % 5] = 1; out[i] = a[out[i]];", "ILLEGAL_ADDRESS", "in local memory"),
        ("Four f = *(Four*)(out + 2); out[i] = f.v[i % 4];", "MISALIGNED", "at ld.global.v"),
        ("*(Four*)(out + 1) = Four{};", "MISALIGNED", "misaligned"),
        ("if (i < 32) __syncthreads();", "LAUNCH_FAILED", "only 32 of 64 threads arrive"),
        ("if (i < 40) __syncthreads();", "LAUNCH_FAILED", "only 8 of 32 lanes arrive"),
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
    cuda.launch(cuda.kernel("int* p", "*p = 1;"), 1, 1, ctypes.c_void_p(array.ctypes.data))
    with simulator.expect_violation("outside every allocation"), pytest.raises(CallError):
        cuda.wait()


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
        (KERNEL % "__shared__ float s[20000]; s[int(*p)] = 1; *p = s[7];", 90, "too much shared"),
        (KERNEL % 'asm volatile("griddepcontrol.wait;");', 75, "sm_90 or higher"),
        ("", 35, "gpu-architecture"),
    ],
)
def test_programs_that_do_not_compile(cuda, simulator, source, architecture, reason):
    with simulator.expect_violation(reason), pytest.raises(CallError):
        cuda.compile(source, architecture)


def test_a_warning_is_a_violation_every_time(cuda, simulator):
    for _ in range(2):
        with simulator.expect_violation("never referenced"):
            cuda.compile(KERNEL % "int idle = 0;")


def test_a_program_is_compiled_once_and_then_taken_from_the_cache(cuda):
    mark = uuid.uuid4().int % 2**24
    source = KERNEL % f'*p = {mark}; // a "tab"\t, a \\ and an é\n'
    cache = Path(os.environ["SIMULATOR_BUILD"]).parent / "ptx"
    before = set(cache.glob("*/*.ptx"))
    ptx = cuda.compile(source)[8:-1]
    (entry,) = (path for path in set(cache.glob("*/*.ptx")) - before if path.read_bytes() == ptx)
    entry.write_bytes(b"from the cache")
    assert b"from the cache" in cuda.compile(source)
    entry.unlink()


def test_a_cubin_runs_only_on_its_architecture(cuda, simulator):
    with simulator.expect_violation("sm_100"), pytest.raises(CallError, match="NO_BINARY"):
        cuda.create("cuModuleLoadData", None, cuda.compile(KERNEL % "", 100))


STAGED = """
    extern __shared__ __align__(16) int staged[];
    const unsigned t = threadIdx.x, own = __cvta_generic_to_shared(staged + 4 * t);
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                 :: "r"(own), "l"(in + 4 * t), "r"(t == 1 ? 0 : 16) : "memory");
    asm volatile("cp.async.commit_group;" ::: "memory");
"""


def run_staged(cuda, body, shared=512):
    numbers, out = cuda.upload(np.arange(128, dtype=np.int32)), cuda.allocate(128)
    kernel = cuda.kernel("const int* in, int* out", STAGED + body)
    cuda.launch(kernel, 1, 32, numbers, out, shared=shared)
    return cuda.download(out, 32, np.int32)


def wait_for_groups(left):
    return f'asm volatile("cp.async.wait_group {left};" ::: "memory"); __syncthreads();'


def test_an_asynchronous_copy_lands_only_at_its_wait(cuda, simulator):
    expected = np.where(np.arange(32) // 4 == 1, 0, np.arange(32))
    read = "out[t] = staged[t];"
    np.testing.assert_array_equal(run_staged(cuda, wait_for_groups(0) + read), expected)
    with simulator.expect_violation("has not written"), pytest.raises(CallError):
        run_staged(cuda, wait_for_groups(1) + read)


def test_dynamic_shared_memory_ends_where_the_launch_says(cuda, simulator):
    with simulator.expect_violation("past an array"), pytest.raises(CallError):
        run_staged(cuda, wait_for_groups(0), shared=496)
    with simulator.expect_violation("has not opted in"), pytest.raises(CallError):
        run_staged(cuda, wait_for_groups(0), shared=49 << 10)


def test_ldmatrix_gives_each_lane_a_word_of_a_row(cuda):
    body = """
        int a, b;
        asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
                     : "=r"(a), "=r"(b) : "r"(own + 256 - t / 16 * 256) : "memory");
        out[t] = a * 1000 + b;"""
    words = 64 + np.arange(32)
    np.testing.assert_array_equal(
        run_staged(cuda, wait_for_groups(0) + body), words * 1000 + words + 32
    )


@pytest.mark.parametrize(("stride", "sectors", "conflicts"), [(1, 4, 0), (8, 32, 14)])
def test_the_profile_counts_sectors_and_bank_conflicts(cuda, simulator, stride, sectors, conflicts):
    body = f"""
        __shared__ int s[256];
        s[threadIdx.x * {stride}] = threadIdx.x;
        __syncthreads();
        out[threadIdx.x * {stride}] = s[(threadIdx.x ^ 1) * {stride}];"""
    out = cuda.allocate(1024)
    with simulator.profiled() as profiles:
        cuda.launch(cuda.kernel("int* out", body), 1, 32, out)
        cuda.download(out, 1, np.int32)
    assert profiles == [Profile(1, 32, 1, sectors, 128, sectors * 32, conflicts)]


def on_hopper(cuda):
    major = c_int()
    cuda.call(
        "cuDeviceGetAttribute",
        ctypes.byref(major),
        constants()["CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR"],
        0,
    )
    if major.value < 9:
        pytest.skip("needs a GPU of compute capability 9.0 or later")


MEET = 'asm volatile("barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;" ::: "memory");'


@pytest.mark.parametrize(
    ("before", "after", "fault"),
    [(MEET, MEET, ""), ("", MEET, "shared memory"), (MEET, "", "may not be running")],
    ids=["both", "no-first", "no-last"],
)
def test_a_clusters_blocks_share_memory_between_its_barriers(cuda, simulator, before, after, fault):
    on_hopper(cuda)
    body = f"""
        __shared__ int s[32];
        s[threadIdx.x] = i;
        {before}
        int* other = s;
        asm("mapa.u64 %0, %0, %1;" : "+l"(other) : "r"((blockIdx.x + 1) % 4));
        out[i] = other[threadIdx.x];
        {after}"""
    out = cuda.allocate(4 * 256)
    cuda.launch_with(cuda.kernel("int* out", THREAD + body), 8, 32, out, cluster=4)
    if fault:
        with simulator.expect_violation(fault), pytest.raises(CallError):
            cuda.download(out, 256, np.int32)
    else:
        expected = np.roll(np.arange(256).reshape(2, 128), -32, 1)
        np.testing.assert_array_equal(cuda.download(out, (2, 128), np.int32), expected)


WAIT = 'asm volatile("griddepcontrol.wait;" ::: "memory");'


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        (f"int w = weights[i]; {WAIT} out[i] = in[i] + w;", ""),
        (f"int x = in[i]; {WAIT} out[i] = x;", "is read before"),
        (f"out[i] = 1; {WAIT}", "a write before"),
        (f"{WAIT} out[i] = __ldg(in + i);", "ld.global.nc"),
        ("if (i < 0) out[0] = 0;", "has no griddepcontrol.wait"),
    ],
    ids=["weights", "early-read", "early-write", "invariant", "no-wait"],
)
def test_a_kernel_that_is_launched_ahead_reads_only_weights_before_its_wait(
    cuda, simulator, body, fault
):
    on_hopper(cuda)
    weights, made, out = cuda.upload(np.ones(32, np.int32)), cuda.allocate(128), cuda.allocate(128)
    first = cuda.kernel("int* out", THREAD + "out[i] = i;")
    second = cuda.kernel("const int* weights, const int* in, int* out", THREAD + body)
    cuda.launch(first, 1, 32, made)
    cuda.launch_with(second, 1, 32, weights, made, out, ahead=True)
    if fault:
        with simulator.expect_violation(fault), pytest.raises(CallError):
            cuda.download(out, 32, np.int32)
    else:
        np.testing.assert_array_equal(cuda.download(out, 32, np.int32), np.arange(32) + 1)


def test_a_repeated_launch_sees_new_data(cuda):
    source, out = cuda.allocate(128), cuda.allocate(128)
    fill = cuda.kernel("int* out, int n", THREAD + "out[i] = n;")
    double = cuda.kernel("const int* in, int* out", THREAD + "out[i] = 2 * in[i];")
    for number in (1, 1, 5):
        cuda.launch(fill, 1, 32, source, c_int(number))
        cuda.launch(fill, 1, 32, out, c_int(0))
        cuda.launch(double, 1, 32, source, out)
        assert set(cuda.download(out, 32, np.int32)) == {2 * number}
