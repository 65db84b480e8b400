"""If, Loop and TensorIterator."""

import numpy as np
import openvino.opset16 as ops
import pytest

from support import OWN, STRICT, assert_close, build, compile_on_gpu, random, real, step_counts
from support.bodies import body, branch, loop
from support.device import leaving_nothing


def test_branches_of_different_shapes():
    def model(x):
        positive = ops.greater(ops.reduce_sum(x, np.int64([0, 1])), np.float32(0))
        return ops.negative(
            branch(positive, x, lambda x: [ops.concat([x, x], 0)], lambda x: [ops.abs(x)])
        )

    x = abs(random(3, 4))
    compiled = compile_on_gpu(build(model, x, dynamic=[0]))
    for sign in [1, -1, 1, 1, -1, -1]:
        assert_close(compiled(sign * x).to_tuple(), -np.tile(x, (2, 1)) if sign > 0 else -x)


def test_a_known_condition_leaves_only_its_branch():
    x = random(3, 4)
    model = build(
        lambda x: branch(ops.constant(False), x, lambda x: [ops.exp(x)], lambda x: [ops.abs(x)]), x
    )
    compiled = compile_on_gpu(model)
    assert_close(compiled(x).to_tuple(), abs(x))
    assert step_counts(compiled) == {"Eltwise": 1}


def test_branches_of_different_ranks():
    def model(condition, x):
        return branch(condition, x, lambda x: [ops.reduce_max(x, 0)], lambda x: [ops.abs(x)])

    x = random(3, 4)
    compiled = compile_on_gpu(build(model, np.array(True), x))
    assert_close(compiled([np.array(True), x]).to_tuple(), x.max(0))
    assert_close(compiled([np.array(False), x]).to_tuple(), abs(x))


def counting_loop(trips, x, limit):
    """Doubles x and adds the iteration's number while it stays below the limit."""

    def step(number, x, limit):
        grown = x + x + ops.convert(number, np.float32)
        return [
            ops.less(ops.reduce_max(grown, np.int64([0, 1])), limit),
            grown,
            ops.negative(grown),
        ]

    model = body(step, ([], np.int64), ([1, 2], np.float32), ([], np.float32))
    return loop(trips, model, [x], [limit], stacked=[2])


@pytest.mark.parametrize(("trips", "limit"), [(5, 1e9), (-1, 100), (0, 1e9), (90, 1e30)])
def test_a_loop_ends_by_count_or_by_condition(trips, limit):
    arrays = [np.int64(trips).reshape(()), np.float32([[1, 2]]), np.array(limit, np.float32)]
    x, history = arrays[1], np.zeros((0, 2))
    while len(history) != trips and x.max() < limit:
        x = 2 * x + len(history)
        history = np.concatenate([history, -x])
    assert_close(compile_on_gpu(build(counting_loop, *arrays))(arrays).to_tuple(), [x, history])


def test_a_carried_tensor_may_grow_and_two_may_swap():
    def step(_, a, b):
        return [ops.constant(True), b, ops.concat([a, b], 0)]

    def model(a, b):
        shapes = ([], np.int64), ([-1], np.float32), ([-1], np.float32)
        return loop(ops.constant(np.int64(6)), body(step, *shapes), [a, b])

    inputs = a, b = [random(1), random(2)]
    for _ in range(6):
        a, b = b, np.concatenate([a, b])
    assert_close(compile_on_gpu(build(model, *inputs, dynamic=True))(inputs).to_tuple(), [a, b])


def test_a_loop_that_cannot_end_is_an_error():
    endless = body(lambda _, x: [ops.constant(True), ops.abs(x)], ([], np.int64), ([2], np.float32))
    compiled = compile_on_gpu(
        build(lambda x: loop(ops.constant(np.int64(-1)), endless, [x]), random(2))
    )
    with pytest.raises(RuntimeError, match="would never end"):
        compiled(random(2))


@pytest.mark.parametrize("backward", [False, True])
def test_an_iterator_slices_and_concatenates(backward, meter):
    step = body(lambda x, total: [x + total], ([2, 1, 3], np.float32), ([2, 1, 3], np.float32))
    order = (-1, -1, 1, 0, 1) if backward else (0, 1, 1, -1, 1)

    def model(x, total):
        node = ops.tensor_iterator()
        node.set_body(step)
        node.set_sliced_input(step.get_parameters()[0], x.output(0), *order)
        node.set_merged_input(step.get_parameters()[1], total.output(0), step.output(0))
        output = node.get_concatenated_slices(step.output(0), *order)
        node.validate_and_infer_types()
        return output

    x, zero = random(2, 40, 3), np.zeros((2, 1, 3), np.float32)
    expected = np.flip(np.flip(x, 1).cumsum(1), 1) if backward else x.cumsum(1)
    compiled = compile_on_gpu(build(model, x, zero))
    for _ in range(3):
        before = meter.counters()
        assert_close(compiled([x, zero]).to_tuple(), expected)
    # The host reads the trip count and the condition, and then waits only for the results.
    assert (meter.counters() - before).stream_waits == 1


def test_a_loop_of_a_fixed_count_is_one_graph_and_reads_its_invariants_in_place(meter):
    def step(_, h, w):
        return [ops.constant(True), ops.tanh(ops.matmul(h, w, False, False))]

    def model(h, w):
        shapes = ([], np.int64), ([1, 128], np.float32), ([128, 128], np.float32)
        return loop(ops.constant(np.int64(20)), body(step, *shapes), [h], [w * real(0.1)])

    w = random(128, 128)
    compiled = compile_on_gpu(build(model, random(1, 128), w))
    for seed in range(4):
        h, before = random(1, 128, seed=seed), meter.counters()
        results = compiled([h, w]).to_tuple()
        used = meter.counters() - before
        for _ in range(20):
            h = np.tanh(h @ np.float64(w) / 10)
        assert_close(results, h, 1e-4)
    assert (used.graph_launches, used.kernel_launches, used.stream_waits) == (1, 0, 1)
    assert used.copied_bytes < w.nbytes + 44 * 512


def test_conditions_on_shapes_and_on_small_inputs_are_decided_at_binding(meter):
    def model(x, rate):
        is_long = ops.greater(ops.gather(ops.shape_of(x), 0, 0), np.int64(4))
        y = branch(is_long, x, lambda x: [ops.concat([x, x], 0)], lambda x: [ops.negative(x)])
        is_high = ops.equal(rate, np.int64(16000))
        return branch(is_high, ops.relu(y), lambda x: [ops.sqrt(x)], lambda x: [x])

    compiled = compile_on_gpu(build(model, random(3), np.array(0), dynamic=True))
    for seed in range(6):
        before = meter.counters()
        for length, rate in [(3, 8000), (3, 16000), (500, 8000), (6, 16000)]:
            x = random(length, seed=seed)
            y = np.maximum(np.tile(x, 2) if length > 4 else -x, 0)
            assert_close(compiled([x, np.array(rate)]).to_tuple(), y ** (0.5 if rate > 8000 else 1))
        used = meter.counters() - before
    assert (used.graph_launches, used.kernel_launches, used.stream_waits) == (4, 0, 4)


def test_the_graph_of_a_loop_is_made_again_when_its_memory_has_moved():
    def step(number, x):
        return [ops.constant(True), x + ops.convert(number, np.float32), ops.abs(x)]

    def model(trips, x):
        return loop(trips, body(step, ([], np.int64), ([-1], np.float32)), [x], stacked=[2])

    compiled = compile_on_gpu(build(model, np.array(0), random(2), dynamic=True))
    for trips, length in [(3, 2), (3, 5000), (3, 2), (40, 2), (3, 2), (1100, 1), (3, 2), (0, 2)]:
        for seed in range(4 if trips < 1000 else 1):
            x = random(length, seed=seed)
            states = x + np.cumsum([0, *range(trips)])[:, None]
            results = compiled([np.array(trips), x]).to_tuple()
            assert_close(results, [states[-1], abs(states[:-1]).ravel()])


def halving(trips, x, limit, has_condition=True):
    """Halves x, and sums the iterations' numbers, while x is above the limit."""

    def step(number, x, total, limit):
        half = ops.matmul(x, np.eye(32, dtype=np.float32) / 2, False, False)
        going = ops.greater(ops.reduce_max(half, np.int64([0, 1])), limit)
        return [going if has_condition else ops.constant(True), half, total + number]

    shapes = ([], np.int64), ([4, 32], np.float32), ([], np.int64), ([], np.float32)
    computed = ops.convert(trips, np.int64)
    return loop(computed, body(step, *shapes), [x, ops.constant(np.int64(0))], [limit])


def halving_inputs(trips, limit):
    return [np.array(trips, np.float32), np.ones((4, 32), np.float32), np.array(limit, np.float32)]


@pytest.mark.parametrize("config", [STRICT, OWN], ids=["library", "own"])
def test_a_loop_that_data_ends_runs_inside_the_graph(meter, config):
    compiled = compile_on_gpu(build(halving, *halving_inputs(0, 0)), config)
    for _ in range(3):
        compiled(halving_inputs(2, 0))
    for trips, limit, turns in [(-1, 0.01, 7), (3, 0.01, 3), (0, 0.01, 0), (50, 2, 1)]:
        before = meter.counters()
        results = compiled(halving_inputs(trips, limit)).to_tuple()
        used = meter.counters() - before
        assert_close(results, [np.full((4, 32), 0.5**turns), sum(range(turns))])
        assert (used.graph_launches, used.kernel_launches, used.stream_waits) == (1, 0, 1)


def test_a_loop_on_the_device_that_cannot_end_is_an_error():
    compiled = compile_on_gpu(build(lambda *xs: halving(*xs, False), *halving_inputs(0, 0)))
    for _ in range(4):
        assert compiled(halving_inputs(3, 0))[1] == 3
    with pytest.raises(RuntimeError, match="would never end"):
        compiled(halving_inputs(-1, 0))
    assert compiled(halving_inputs(4, 0))[1] == 6


@pytest.mark.parametrize("warm_ups", [0, 4], ids=["on the host", "on the device"])
def test_cancel_ends_a_loop(warm_ups):
    request = compile_on_gpu(build(halving, *halving_inputs(0, 0))).create_infer_request()
    for _ in range(warm_ups):
        request.infer(halving_inputs(2, 0))
    request.start_async(halving_inputs(-1, -1))
    assert not request.wait_for(200)
    request.cancel()
    with pytest.raises(RuntimeError, match=r"(?i)cancel"):
        request.wait()
    assert request.infer(halving_inputs(3, 0))[1] == 3


def by_sign(then_function):
    def model(x):
        is_positive = ops.greater(ops.reduce_sum(x, 0), real(0))
        return ops.abs(branch(is_positive, x, then_function, lambda x: [x + real(1)]))

    return build(model, random(3), dynamic=True)


def test_a_branch_that_data_decides_runs_inside_the_graph_though_one_side_was_never_taken(meter):
    compiled = compile_on_gpu(by_sign(lambda x: [x * x]))
    for length in (3, 900, 3):
        x = abs(random(length))
        for _ in range(5):
            assert_close(compiled(x).to_tuple(), x * x)
        before = meter.counters()
        assert_close(compiled(-x).to_tuple(), abs(1 - x))
        used = meter.counters() - before
        assert (used.graph_launches, used.kernel_launches, used.stream_waits) == (1, 0, 1)


def test_a_branch_that_is_not_taken_may_not_fit_the_shapes():
    compiled = compile_on_gpu(by_sign(lambda x: [x * np.ones(5, np.float32)]))
    for _ in range(5):
        assert_close(compiled(-np.ones(3, np.float32) * 3).to_tuple(), np.full(3, 2.0))
    with pytest.raises(RuntimeError, match="do not fit"):
        compiled(np.ones(3, np.float32))


@pytest.mark.parametrize(
    "call", ["cuGraphConditionalHandleCreate", "cuGraphAddNode", "cuGraphInstantiateWithFlags"]
)
def test_the_host_drives_a_loop_that_the_driver_will_not_take(simulator, call):
    not_supported = 801
    with leaving_nothing(simulator):
        compiled = compile_on_gpu(build(halving, *halving_inputs(0, 0)))
        compiled(halving_inputs(3, 0))
        # The two segments are captured first.
        simulator.fail(call, 3 if "Instantiate" in call else 1, not_supported)
        for _ in range(4):
            assert compiled(halving_inputs(3, 0))[1] == 3
        assert not simulator.pending_failures()
        del compiled
