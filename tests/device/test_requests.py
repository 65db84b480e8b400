"""Synchronous and asynchronous requests, and what each costs on the device."""

import concurrent.futures
import gc
import threading

import numpy as np
import openvino as ov
import openvino.opset16 as ops
import pytest

from simulator.control import Counters
from support import LIBRARY, assert_close, build, compile_on_gpu, random
from support.device import (
    WIDTH,
    assert_computes,
    axes_from_input,
    expected,
    network,
    output_of,
    run_script,
    used_by,
)

THROUGHPUT = {"PERFORMANCE_HINT": "THROUGHPUT", "EXECUTION_MODE_HINT": "ACCURACY"}


@pytest.fixture(scope="module")
def static():
    return compile_on_gpu(network())


@pytest.fixture(scope="module")
def dynamic():
    return compile_on_gpu(network(-1))


def test_asynchronous_and_synchronous_results_are_the_same_bits(static):
    request, x = static.create_infer_request(), random(2, WIDTH)
    synchronous = request.infer(x)[0]
    request.get_output_tensor().data[:] = 0
    request.start_async(x)
    assert request.wait_for(60_000)
    np.testing.assert_array_equal(request.get_output_tensor().data, synchronous)
    assert_close([synchronous], expected(x))


@pytest.mark.parametrize("rows", [2, -1])
def test_a_repeated_inference_is_one_graph_launch(meter, rows):
    request = compile_on_gpu(network(rows), LIBRARY).create_infer_request()
    # A static model is ready when it is compiled.
    for _ in range(2 if rows < 0 else 0):
        assert_computes(request.infer)
    used = used_by(meter, lambda: assert_computes(request.infer, seed=1))
    assert used == Counters(
        graph_launches=1, graph_kernels=1, copies=2, copied_bytes=256, stream_waits=1
    )


def test_a_second_shape_compiles_nothing(meter, dynamic):
    before = meter.counters()
    for rows in (3, 1, 40, 3, 0):
        assert_computes(dynamic, rows)
    assert (meter.counters() - before).programs_compiled == 0


def test_an_invalidated_capture_runs_uncaptured_and_is_tried_again(simulator):
    compiled = compile_on_gpu(network(-1), LIBRARY)
    assert_computes(compiled)
    with simulator.invalidated_capture():
        used = used_by(simulator, lambda: assert_computes(compiled, seed=1))
    assert (used.graph_captures, used.graph_launches, used.kernel_launches) == (0, 0, 1)
    used = used_by(simulator, lambda: assert_computes(compiled, seed=2))
    assert (used.graph_captures, used.graph_launches) == (1, 1)


def test_a_turing_card_runs_f32_and_f16_and_refuses_bf16(simulator):
    script = """
        assert core().get_property("NVIDIA", "DEVICE_ARCHITECTURE") == "NVIDIA: sm_75"
        assert "BF16" not in core().get_property("NVIDIA", "OPTIMIZATION_CAPABILITIES")
        assert_computes(compile_on_gpu(network(), {}), tolerance=1e-6)
        assert_computes(compile_on_gpu(network(), F16))
        with pytest.raises(RuntimeError, match="bf16 needs a GPU of compute capability 8.0"):
            core().compile_model(network(), "NVIDIA", BF16)
    """
    run_script(script, SIMULATOR_ARCHITECTURE="75")


@pytest.mark.parametrize(
    ("name", "array", "message"),
    [
        ("x", np.zeros((2, WIDTH), np.int32), "Input 'x' has the type f32.* has i32"),
        ("x", np.zeros((3, WIDTH), np.float32), r"Input 'x' has the shape \[2,16\].* \[3,16\]"),
        ("x", np.zeros(32, np.float32), "Input 'x' has the shape"),
        ("y", np.zeros((2, WIDTH), np.float64), "Output 'y' has the type f32"),
        ("y", np.zeros((1, WIDTH), np.float32), "Output 'y' has the shape"),
    ],
)
def test_a_wrong_tensor_is_refused_by_name(static, name, array, message):
    request = static.create_infer_request()
    with pytest.raises(RuntimeError, match=message):
        request.set_tensor(name, ov.Tensor(array))
    assert_computes(request.infer)


@pytest.mark.parametrize("start", ["infer", "start_async"])
def test_a_tensor_reshaped_after_it_was_set_is_refused(static, start):
    request = static.create_infer_request()
    request.get_input_tensor().shape = [1, WIDTH]
    with pytest.raises(RuntimeError, match="Input 'x' has the shape"):
        getattr(request, start)()


def test_a_port_of_another_model_is_refused_and_one_of_the_original_is_found():
    model = network()
    request = compile_on_gpu(model).create_infer_request()
    request.set_tensor(model.input(), ov.Tensor(random(2, WIDTH)))
    request.infer()
    assert_close([request.get_tensor(model.output()).data], expected(random(2, WIDTH)))
    with pytest.raises(RuntimeError, match="no input 'input0'"):
        request.get_tensor(build(ops.relu, random(2)).input())


@pytest.mark.parametrize(
    ("begin", "end"),
    [
        ((1, 1, 2), (3, 3, 5)),
        ((1, 0, 1), (2, 4, 3)),
        ((0, 1, 0), (3, 2, 6)),
        ((1, 1, 2), (2, 4, 3)),
    ],
)
def test_strided_tensors_are_read_and_written_in_place(begin, end):
    source, target = random(3, 4, 6), np.zeros((3, 4, 6), np.float32)
    request = compile_on_gpu(build(ops.negative, source, dynamic=True)).create_infer_request()
    for port, array in ((request.model_inputs[0], source), (request.model_outputs[0], target)):
        whole = ov.Tensor(array, shared_memory=True)
        request.set_tensor(port, ov.Tensor(whole, ov.Coordinate(begin), ov.Coordinate(end)))
    request.start_async()
    request.wait()
    region, wanted = tuple(map(slice, begin, end)), np.zeros_like(target)
    wanted[region] = -source[region]
    np.testing.assert_array_equal(target, wanted)


def test_a_dynamic_output_is_resized_and_borrowed_memory_is_never_overrun(dynamic):
    request = dynamic.create_infer_request()
    output = request.get_output_tensor()
    request.infer(random(5, WIDTH))
    assert_close([output.data], expected(random(5, WIDTH)))
    request.set_output_tensor(ov.Tensor(np.zeros((1, WIDTH), np.float32), shared_memory=True))
    with pytest.raises(RuntimeError, match="shape"):
        request.infer(random(5, WIDTH))


@pytest.mark.parametrize("call", ["cuGraphLaunch", "cuStreamSynchronize"])
def test_a_failed_call_is_named_and_the_request_recovers(simulator, static, call):
    request = static.create_infer_request()
    simulator.fail(call)
    request.start_async(random(2, WIDTH))
    with pytest.raises(RuntimeError, match=f"{call} failed"):
        request.wait()
    assert_computes(request.infer)


def test_an_input_that_decides_the_structure_compiles_once_for_each_value(meter):
    compiled, x = compile_on_gpu(axes_from_input()), random(3, 4)
    for axis, compiles in ((0, 1), (1, 1), (0, 0)):
        before = meter.counters()
        assert_close(compiled([x, [axis]]).to_tuple(), x.sum(axis))
        assert (meter.counters() - before).programs_compiled == compiles


def test_release_memory_frees_all_but_the_weights_and_destruction_frees_the_rest(meter):
    gc.collect()
    start = meter.counters()
    compiled = compile_on_gpu(network(-1))
    weights = (meter.counters() - start).live_device_bytes
    assert_computes(compiled, 100)
    compiled.release_memory()
    left = meter.counters() - start
    assert (left.live_device_bytes, left.live_pinned_bytes) == (weights, 0)
    assert_computes(compiled, 100)
    del compiled
    gc.collect()
    left = meter.counters() - start
    assert (left.live_device_bytes, left.live_pinned_bytes, left.live_handles) == (0, 0, 0)


def test_a_queue_calls_back_with_each_jobs_own_result():
    queue = ov.AsyncInferQueue(compile_on_gpu(network(-1), THROUGHPUT))
    assert len(queue) == 4
    results = {}
    queue.set_callback(lambda request, job: results.update({job: output_of(request)}))
    inputs = [random(1 + job % 3, WIDTH, seed=job) for job in range(60)]
    for job, x in enumerate(inputs):
        queue.start_async(x, job)
    queue.wait_all()
    assert_close([results[job] for job in range(60)], [expected(x) for x in inputs])


def test_streams_work_side_by_side_on_one_copy_of_the_weights(simulator):
    weights = random(512, 512) / 20
    compiled = compile_on_gpu(network(1, weights), {**THROUGHPUT, "NUM_STREAMS": 3})
    queue = ov.AsyncInferQueue(compiled, 8)
    before = simulator.counters()
    # A stream is made only when all the others are busy.
    for job in range(5000):
        queue.start_async(random(1, 512))
        if job > 50 and (simulator.counters() - before).streams_created == 2:
            break
    queue.wait_all()
    used = simulator.counters() - before
    assert used.streams_created == 2
    assert used.copied_bytes == (job + 1) * 2 * 512 * 4
    assert_close([queue[0].get_output_tensor().data], expected(random(1, 512), weights))


def test_more_threads_than_streams_share_a_model(dynamic):
    def work(seed):
        assert_computes(dynamic.create_infer_request().infer, 1 + seed % 4, seed)

    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(60)))


def test_a_callback_may_start_the_next_inference(static):
    request, done, calls = static.create_infer_request(), threading.Event(), []

    def again(_):
        calls.append(output_of(request))
        done.set() if len(calls) == 3 else request.start_async(random(2, WIDTH, seed=len(calls)))

    request.set_callback(again, None)
    request.start_async(random(2, WIDTH))
    assert done.wait(60)
    request.wait()
    request.set_callback(lambda _: None, None)
    assert_close(calls, [expected(random(2, WIDTH, seed=seed)) for seed in range(3)])


def test_cancel_stops_a_request_that_is_still_queued():
    compiled = compile_on_gpu(network(-1))
    busy = [compiled.create_infer_request() for _ in range(4)]
    for request in busy:
        request.set_input_tensor(ov.Tensor(random(20_000, WIDTH)))
    victim = compiled.create_infer_request()
    victim.set_input_tensor(ov.Tensor(random(2, WIDTH)))
    # Only a request that has yet to start can be stopped, and the queue may win that race.
    with pytest.raises(RuntimeError, match=r"(?i)cancel"):
        for _ in range(100):
            for request in (*busy, victim):
                request.start_async()
            victim.cancel()
            for request in (*busy, victim):
                request.wait()
    assert_computes(victim.infer)


def test_set_tensors_joins_a_batch_and_reads_its_items_at_each_inference(dynamic):
    request, x = dynamic.create_infer_request(), random(3, WIDTH)
    request.set_tensors("x", [ov.Tensor(x[k : k + 1], shared_memory=True) for k in range(3)])
    for _ in range(2):
        assert_close(request.infer().to_tuple(), expected(x))
        x += 1
    with pytest.raises(RuntimeError, match="shall not be used together"):
        request.get_tensor("x")
    request.set_tensor("x", ov.Tensor(x[:2]))
    assert_close(request.infer().to_tuple(), expected(x[:2]))


def test_set_tensors_follows_the_layouts_batch_axis():
    x = random(4, 3)
    model = build(ops.negative, x)
    model.get_parameters()[0].set_layout(ov.Layout("CN"))
    request = compile_on_gpu(model).create_infer_request()
    request.set_input_tensors([ov.Tensor(x[:, k : k + 1].copy()) for k in range(3)])
    assert_close(request.infer().to_tuple(), -x)


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([(1, WIDTH)] * 3, r"has the shape \[2,16\].* \[3,16\]"),
        ([(2, WIDTH)] * 2, "a batch of 1"),
        ([(1, WIDTH), (1, 8)], "alike"),
        ([], "at least one tensor"),
    ],
)
def test_set_tensors_refuses_items_that_do_not_make_the_batch(static, shapes, message):
    with pytest.raises(RuntimeError, match=message):
        static.create_infer_request().set_tensors("x", [ov.Tensor(random(*s)) for s in shapes])


def test_set_tensors_needs_a_layout():
    request = compile_on_gpu(build(ops.negative, random(2, 3))).create_infer_request()
    with pytest.raises(RuntimeError, match="batch axis N"):
        request.set_input_tensors([ov.Tensor(random(1, 3))] * 2)


def test_a_request_outlives_its_core_and_its_model():
    request = ov.Core().compile_model(network(), "NVIDIA").create_infer_request()
    gc.collect()
    assert_computes(request.infer)
    assert request.get_compiled_model().get_property("NETWORK_NAME") == "network"
