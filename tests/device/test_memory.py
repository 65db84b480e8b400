"""What memory is held, how it is reported and capped, and what happens when it runs out."""

import ctypes
import gc

import numpy as np
import openvino as ov
import openvino.opset16 as ops
import pytest

from openvino_nvidia.properties import (
    device_memory_in_use,
    memory_limit,
    number_of_cuda_graphs,
    pinned_memory_in_use,
)
from support import (
    F16,
    LIBRARY,
    STRICT,
    assert_close,
    build,
    compile_on_gpu,
    core,
    random,
    relative_error,
)
from support.bodies import branch
from support.device import WIDTH, assert_computes, axes_from_input, network, run_script
from support.states import FEATURES, HEADS, Conversation, decoder, variable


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


def gated_blocks(stored=np.float16):
    """Gives a model whose file holds such weights, their bytes, and the same in NumPy."""
    weights = [
        (random(*shape, seed=seed) / 40).astype(stored)
        for seed, shape in enumerate([(384, 128), (384, 128), (128, 384)] * 16)
    ]

    def blocks(x, linear, swish):
        for k in range(0, len(weights), 3):
            x = x + linear(swish(linear(x, k)) * linear(x, k + 1), k + 2)
        return x

    def linear(x, k):
        return ops.matmul(x, ops.convert(ops.constant(weights[k]), np.float32), False, True)

    def twin(x):
        return blocks(np.float64(x), lambda x, k: x @ weights[k].T, lambda x: x / (1 + np.exp(-x)))

    model = build(lambda x: blocks(x, linear, ops.swish), random(1, 1, 128), dynamic=[1])
    return model, sum(matrix.nbytes for matrix in weights), twin


@pytest.mark.parametrize("config", [{}, STRICT, LIBRARY], ids=["default", "strict", "library"])
def test_weights_that_a_file_holds_in_16_bits_stay_so(config):
    model, size, twin = gated_blocks()
    compiled = compile_on_gpu(model, config)
    assert held_by(compiled)[0] < 1.01 * size
    for rows in (1, 5, 40, 300):
        x = random(1, rows, 128)
        assert relative_error(compiled(x)[0], twin(x)) < (1e-6 if config is STRICT else 2e-4)


@pytest.mark.parametrize("kind", [ov.Type.f16, ov.Type.bf16])
@pytest.mark.parametrize("rows", [1, 20])
def test_a_table_in_16_bits_is_held_once_for_a_gather_and_a_scaled_matmul(kind, rows):
    table = ops.constant(random(501, 72).astype(np.float16), kind)
    exact = np.float64(table.get_data(dtype=np.float32, copy=True)).reshape(501, 72)
    scale, ids = random(501), np.arange(rows) * 25

    def model(ids):
        wide = ops.convert(table, np.float32)
        return ops.matmul(ops.tanh(ops.gather(wide, ids, 0)), wide, False, True) * scale

    compiled = compile_on_gpu(build(model, ids), {})
    assert relative_error(compiled(ids)[0], np.tanh(exact[ids]) @ exact.T * scale) < 1e-3
    compiled.release_memory()
    assert held_by(compiled)[0] < 1.1 * exact.size * 2


@pytest.mark.parametrize("stored", [np.float16, np.float32])
def test_loading_needs_little_more_than_what_it_keeps(stored):
    model, size, twin = gated_blocks(stored)
    kept = size * 2 // np.dtype(stored).itemsize
    compiled = compile_on_gpu(model, F16 | {memory_limit: int(1.15 * kept)})
    assert relative_error(compiled(random(1, 1, 128))[0], twin(random(1, 1, 128))) < 3e-3


def test_a_reset_gives_the_room_of_a_long_conversation_back():
    compiled = compile_on_gpu(decoder())
    talk = Conversation(compiled)
    long = ov.Tensor(random(1, HEADS, 20_000, FEATURES))
    for state in talk.request.query_state():
        state.state = long
    talk.keys = long.data
    talk.request.infer(talk.inputs(1, [0]))
    talk.request.reset_state()
    talk.keys = None
    talk.step(4, range(8))
    compiled.release_memory()
    assert held_by(compiled)[0] < long.byte_size / 4


def test_a_cache_grows_for_as_long_as_the_result_fits():
    x, past = ops.parameter([1, -1, 1024], np.float32), variable("past", [1, -1, 1024])
    grown = ops.concat([ops.read_value(np.zeros((1, 0, 1024), np.float32), past), x], 1)
    model = ov.Model([ops.result(ops.reduce_max(grown, 1))], [ops.assign(grown, past)], [x])
    entries = random(1, 700, 1024)
    request = compile_on_gpu(
        model, {memory_limit: int(1.2 * entries.nbytes)}
    ).create_infer_request()
    for end in range(20, 701, 20):
        assert_close(request.infer(entries[:, end - 20 : end]).to_tuple(), entries[:, :end].max(1))
    with pytest.raises(RuntimeError, match="Out of memory"):
        request.infer(entries)
    assert np.array_equal(request.query_state()[0].state.data, entries)


def test_requests_wait_for_a_busy_stream_where_no_other_fits():
    config = {"PERFORMANCE_HINT": "THROUGHPUT", memory_limit: 3 << 20}
    x = random(2**18)
    compiled = compile_on_gpu(build(ops.relu, x, dynamic=True), config)
    requests = [compiled.create_infer_request() for _ in range(4)]
    for _ in range(10):
        for request in requests:
            request.start_async(x)
        for request in requests:
            request.wait()
            assert np.array_equal(request.get_output_tensor().data, np.maximum(x, 0))
    with pytest.raises(RuntimeError, match="Out of memory"):
        compiled(random(2**20))


def test_an_impossible_request_leaves_other_models_their_graphs():
    other = compile_on_gpu(network())
    huge = build(lambda x, n: ops.broadcast(x, n), random(1), np.int64([1]))
    with pytest.raises(RuntimeError, match="Out of memory"):
        compile_on_gpu(huge)([random(1), np.int64([2**40])])
    assert other.get_property(number_of_cuda_graphs) == 1


def test_segments_and_bodies_share_their_scratch_and_weights():
    def wide(x):
        spread = ops.tanh(ops.matmul(x, ops.constant(weights, shared_memory=True), False, False))
        return ops.add(ops.reduce_mean(spread, 1, True), x)

    def model(x):
        for _ in range(4):
            x = wide(x)
            is_positive = ops.greater(ops.reduce_max(x, np.int64([0, 1])), np.float32(0))
            x = branch(is_positive, x, lambda x: [ops.tanh(wide(x))], lambda x: [ops.abs(wide(x))])
        return ops.relu(x)

    weights, x = random(64, 4096) / 64, random(128, 64)
    compiled = compile_on_gpu(build(model, x, dynamic=[0]))
    wanted = np.float64(x)
    for turn in range(8):
        wanted = wanted + np.tanh(wanted @ weights).mean(1, keepdims=True)
        wanted = np.tanh(wanted) if turn % 2 else wanted
    for rows in (2, 2, 2, 2, 2, 128, 2):
        assert_close(compiled(x[:rows]).to_tuple(), np.maximum(wanted[:rows], 0), 1e-4)
    # Each of the twelve matmuls has a result of 2 MiB.
    assert held_by(compiled)[0] < weights.nbytes + 3 * 2**21
    compiled.release_memory()
    assert held_by(compiled)[0] == weights.nbytes
