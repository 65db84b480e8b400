"""What memory is held, how it is reported and capped, and what happens when it runs out."""

import ctypes
import gc

import numpy as np
import openvino as ov
import pytest

from openvino_nvidia.properties import device_memory_in_use, memory_limit, pinned_memory_in_use
from support import STRICT, assert_close, compile_on_gpu, core, random
from support.device import WIDTH, assert_computes, axes_from_input, network, run_script
from support.states import Conversation, decoder


def held_by(compiled):
    return compiled.get_property(device_memory_in_use), compiled.get_property(pinned_memory_in_use)


def held_on_gpu():
    names = (device_memory_in_use, pinned_memory_in_use)
    return np.array([core().get_property("NVIDIA", name) for name in names])


def test_the_properties_report_what_the_driver_has_given_out(simulator):
    gc.collect()
    start, others = simulator.counters(), held_on_gpu()

    def given_out():
        live = simulator.counters() - start
        assert tuple(held_on_gpu() - others) == (live.live_device_bytes, live.live_pinned_bytes)
        return live.live_device_bytes, live.live_pinned_bytes

    compiled = compile_on_gpu(decoder())
    talk = Conversation(compiled)
    for tokens in (3, 20):
        talk.step(tokens)
        assert held_by(compiled) == given_out()
    compiled.release_memory()
    assert held_by(compiled) == given_out()
    assert given_out()[0] > talk.keys.nbytes
    talk.step()
    tensor = core().get_default_context("NVIDIA").create_tensor(ov.Type.u8, ov.Shape([1000]), {})
    assert given_out()[0] == held_by(compiled)[0] + 1000
    del compiled, talk, tensor
    gc.collect()
    assert given_out() == (0, 0)


def test_1000_cycles_of_compile_run_and_drop_leave_nothing(meter):
    script = """
        import ctypes, time

        class Heap(ctypes.Structure):
            _fields_ = [(f"word{k}", ctypes.c_size_t) for k in range(10)]

        heap = ctypes.CDLL(None).mallinfo2
        heap.restype = Heap

        def host_resources():
            gc.collect()
            threads, files = (len(os.listdir(f"/proc/self/{name}")) for name in ("task", "fd"))
            return np.array([heap().word4 + heap().word7, threads, files])

        def cycles(count):
            for _ in range(count):
                request = compile_on_gpu(network()).create_infer_request()
                request.start_async(random(2, WIDTH))
                request.wait()
                assert_close([output_of(request)], expected(random(2, WIDTH)))

        cycles(50)
        before = host_resources()
        with leaving_nothing(meter):
            cycles(1000)
        # Threads end in their own time.
        deadline = time.monotonic() + 30
        while host_resources()[1] > before[1] and time.monotonic() < deadline:
            time.sleep(0.01)
        heap_bytes, threads, files = host_resources() - before
        assert heap_bytes < 1000 * 512 and threads <= 0 and files <= 0, (heap_bytes, threads, files)
    """
    run_script(script)


def test_release_memory_keeps_only_the_latest_program(meter):
    compiled, x = compile_on_gpu(axes_from_input()), random(3, 4)
    compiled([x, [0]])
    compiled([x, [1]])
    compiled.release_memory()
    for axis, compiles in ((1, 0), (0, 1)):
        before = meter.counters()
        assert_close(compiled([x, [axis]]).to_tuple(), x.sum(axis))
        assert (meter.counters() - before).programs_compiled == compiles


def test_the_limit_refuses_what_is_past_it_and_gives_up_headroom_first():
    unlimited = compile_on_gpu(network(-1))
    assert_computes(unlimited, 200)
    limit = held_by(unlimited)[0]
    compiled = compile_on_gpu(network(-1), dict([memory_limit(limit)], **STRICT))
    for rows in (2, 200):
        assert_computes(compiled, rows)
    with pytest.raises(RuntimeError, match=rf"\d+ bytes are wanted.* {limit} that {memory_limit}"):
        compiled(random(300, WIDTH))
    assert_computes(compiled, 200)
    assert held_by(compiled)[0] == limit


def test_weights_past_the_limit_are_refused_while_compiling():
    with pytest.raises(RuntimeError, match=f"Compiling failed.*{memory_limit}"):
        compile_on_gpu(network(), {memory_limit: 100})


def test_a_full_gpu_first_takes_back_idle_memory_then_reports_the_bytes(simulator, simulated_cuda):
    idle, busy = compile_on_gpu(network(-1)), compile_on_gpu(network(-1))
    assert_computes(idle, 1000)
    before = held_by(idle)[0]
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    simulated_cuda.call("cuMemGetInfo_v2", ctypes.byref(free), ctypes.byref(total))
    simulated_cuda.allocate(free.value)
    assert_computes(busy, 500)
    assert held_by(idle)[0] < before / 10
    with pytest.raises(
        RuntimeError, match=r"\d+ bytes are wanted, and \d+ of the GPU's \d+ are fr"
    ):
        busy(np.zeros((1 << 21, WIDTH), np.float32))
    assert_computes(busy, 500)
    assert_computes(idle, 1000)
