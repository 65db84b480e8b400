"""The stand-in driver keeps the manual's promises, and no more than those."""

import ctypes
import os
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_int, c_size_t

import numpy as np
import pytest

from simulator.client import CallError, Cuda, offset
from simulator.control import Counters
from simulator.wheels import constants


@pytest.fixture
def cuda(simulated_cuda):
    return simulated_cuda


@pytest.fixture
def increment(cuda):
    return cuda.kernel("unsigned char* data", "++data[threadIdx.x];")


def test_new_memory_is_poisoned(cuda):
    assert np.isnan(cuda.download(cuda.allocate(40), 10, np.float32)).all()
    assert np.isnan(cuda.pinned(40).view(np.float16)).all()


def test_pinned_copies_run_only_when_something_waits(cuda):
    source, target, device = cuda.pinned(4), cuda.pinned(4), cuda.allocate(4)
    source[:] = 1
    cuda.copy("HtoD", device, source.ctypes, 4)
    cuda.copy("DtoH", target.ctypes, device, 4)
    source[:] = 2
    cuda.call("cuStreamSynchronize", cuda.new_stream())
    assert list(target) == [255] * 4
    cuda.wait()
    assert list(target) == [2] * 4


def test_pageable_memory_is_staged_at_once(cuda):
    source, device = np.ones(4, np.uint8), cuda.allocate(4)
    cuda.copy("HtoD", device, source.ctypes, 4)
    source[:] = 2
    assert list(cuda.download(device, 4, np.uint8)) == [1] * 4


def test_an_event_waits_only_for_the_work_before_it(cuda, simulator):
    start, end = (cuda.create("cuEventCreate", "cuEventDestroy_v2", 0) for _ in range(2))
    device, early, late = cuda.upload(np.zeros(1, np.uint8)), cuda.pinned(1), cuda.pinned(1)
    for event, target in ((start, early), (end, late)):
        cuda.copy("DtoH", target.ctypes, device, 1)
        cuda.call("cuEventRecord", event, cuda.stream)
    cuda.call("cuEventSynchronize", start)
    assert (early[0], late[0]) == (0, 255)
    elapsed = ctypes.c_float()
    with simulator.expect_violation("nothing waited"), pytest.raises(CallError, match="NOT_READY"):
        cuda.call("cuEventElapsedTime_v2", byref(elapsed), start, end)
    cuda.wait()
    cuda.call("cuEventElapsedTime_v2", byref(elapsed), start, end)
    assert elapsed.value > 0


def test_a_graph_replays_what_was_captured(cuda, simulator, increment):
    data = cuda.allocate(4)
    cuda.call("cuMemsetD8Async", data, 5, c_size_t(4), cuda.stream)
    with cuda.capture() as graph:
        cuda.launch(increment, 1, 4, data)
    before = simulator.counters()
    for _ in range(3):
        cuda.call("cuGraphLaunch", graph, cuda.stream)
    assert list(cuda.download(data, 4, np.uint8)) == [8] * 4
    assert simulator.counters() - before == Counters(
        graph_launches=3, graph_kernels=3, copies=1, copied_bytes=4
    )


def test_a_graph_faults_on_memory_that_has_been_freed(cuda, simulator, increment):
    data = cuda.create("cuMemAlloc_v2", None, c_size_t(4))
    with cuda.capture() as graph:
        cuda.launch(increment, 1, 4, data)
    cuda.call("cuMemFree_v2", data)
    cuda.call("cuGraphLaunch", graph, cuda.stream)
    with simulator.expect_violation("freed"), pytest.raises(CallError, match="ILLEGAL_ADDRESS"):
        cuda.wait()


@pytest.mark.parametrize(
    "forbidden",
    [
        lambda cuda, data: cuda.allocate(4),
        lambda cuda, data: cuda.pinned(4),
        lambda cuda, data: cuda.wait(),
        lambda cuda, data: cuda.download(data, 4, np.uint8),
    ],
    ids=["allocation", "pinned allocation", "wait", "pageable copy"],
)
def test_calls_that_break_a_capture(cuda, simulator, forbidden):
    data = cuda.allocate(4)
    with (
        simulator.expect_violation("during a capture"),
        pytest.raises(CallError, match="CAPTURE_INVALIDATED"),
        cuda.capture(),
        pytest.raises(CallError, match="CAPTURE_UNSUPPORTED"),
    ):
        forbidden(cuda, data)


def test_another_thread_may_allocate_during_a_capture(cuda):
    def round_trip():
        with Cuda() as other:
            return other.download(other.upload(np.arange(3)), 3, int)

    with cuda.capture() as graph, ThreadPoolExecutor() as pool:
        assert list(pool.submit(round_trip).result()) == [0, 1, 2]
    assert graph


def test_a_global_capture_forbids_other_threads_unless_they_opt_out(cuda, simulator):
    def allocate(mode):
        with Cuda() as other:
            number = c_int(constants()[f"CU_STREAM_CAPTURE_MODE_{mode}"])
            other.call("cuThreadExchangeStreamCaptureMode", byref(number))
            return other.allocate(4)

    with cuda.capture("GLOBAL") as graph, ThreadPoolExecutor() as pool:
        assert pool.submit(allocate, "THREAD_LOCAL").result()
    assert graph
    with (
        simulator.expect_violation("global mode"),
        pytest.raises(CallError, match="CAPTURE_INVALIDATED"),
        cuda.capture("GLOBAL"),
        ThreadPoolExecutor() as pool,
    ):
        assert "CAPTURE_UNSUPPORTED" in str(pool.submit(allocate, "GLOBAL").exception())


def test_only_the_next_capture_is_invalidated_on_request(cuda, simulator):
    with simulator.invalidated_capture():
        with pytest.raises(CallError, match="CAPTURE_INVALIDATED"), cuda.capture():
            pass
        with cuda.capture() as graph:
            pass
    assert graph


def test_a_thread_needs_a_current_context(cuda, simulator):
    with (
        simulator.expect_violation("no current context"),
        pytest.raises(CallError, match="INVALID_CONTEXT"),
        ThreadPoolExecutor() as pool,
    ):
        pool.submit(cuda.wait).result()


@pytest.mark.parametrize(
    ("misuse", "reason"),
    [
        (lambda cuda, data: cuda.download(data, 17, np.uint8), "17 bytes at offset 0"),
        (lambda cuda, data: cuda.copy("DtoD", offset(data, 4), data, 8), "overlap"),
        (lambda cuda, data: cuda.copy("HtoD", data, data, 4), "the host side"),
        (lambda cuda, data: cuda.call("cuMemFree_v2", offset(data, 4)), "not the start"),
        (lambda cuda, data: cuda.allocate(0), "the size is 0"),
        (lambda cuda, data: cuda.call("cuStreamSynchronize", None), "the default stream"),
        (lambda cuda, data: cuda.call("cuGraphLaunch", cuda.stream, cuda.stream), "another kind"),
    ],
)
def test_bad_arguments(cuda, simulator, misuse, reason):
    with simulator.expect_violation(reason), pytest.raises(CallError, match="INVALID"):
        misuse(cuda, cuda.allocate(16))


def test_running_out_of_memory_is_no_violation(cuda):
    with pytest.raises(CallError, match="OUT_OF_MEMORY"):
        cuda.allocate(2**40)


def test_the_nth_call_fails_on_request(cuda, simulator):
    before = simulator.calls()
    simulator.fail("cuMemAlloc", nth=2)
    cuda.allocate(1)
    assert simulator.pending_failures() == 1
    with pytest.raises(CallError, match="OUT_OF_MEMORY"):
        cuda.allocate(1)
    cuda.allocate(1)
    assert simulator.calls() - before == {"cuMemAlloc": 3}


def test_a_capture_ends_even_if_the_call_fails(cuda, simulator):
    simulator.fail("cuStreamEndCapture")
    with pytest.raises(CallError, match="cuStreamEndCapture"), cuda.capture():
        pass
    assert cuda.allocate(1)


def test_live_counts_return_to_where_they_were(simulator):
    before = simulator.counters()
    with Cuda() as cuda:
        cuda.allocate(100)
        cuda.pinned(30)
        during = simulator.counters() - before
    after = simulator.counters() - before
    assert (during.live_device_bytes, during.live_pinned_bytes, during.live_handles) == (100, 30, 1)
    assert (after.live_device_bytes, after.live_pinned_bytes, after.live_handles) == (0, 0, 0)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_the_driver_does_not_survive_a_fork(cuda):
    child = os.fork()
    if child == 0:
        os._exit(cuda.library.cuInit(0))
    not_initialized = 3
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == not_initialized
