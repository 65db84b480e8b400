"""Variables, and the caches of a language model."""

import numpy as np
import openvino as ov
import pytest

from support import F16, STRICT, assert_close, compile_on_gpu, random
from support.states import FEATURES, HEADS, Conversation, accumulator, decoder


@pytest.fixture(scope="module")
def compiled():
    return compile_on_gpu(decoder())


@pytest.mark.parametrize("initial", [None, np.float32([1, 2, 3])])
def test_a_state_accumulates_and_can_be_read_set_and_reset(initial):
    compiled = compile_on_gpu(accumulator(initial))
    request, other = compiled.create_infer_request(), compiled.create_infer_request()
    (state,), x, start = request.query_state(), random(3), 0 if initial is None else initial
    for count in (1, 2, 3):
        assert_close(request.infer([x]).to_tuple(), start + count * x)
    assert_close(other.infer([x]).to_tuple(), start + x)
    assert_close([state.state.data], start + 3 * x)
    state.state = ov.Tensor(-x)
    assert_close(request.infer([x]).to_tuple(), 0 * x)
    request.reset_state()
    assert_close(request.infer([x]).to_tuple(), start + x)


def test_a_state_of_the_wrong_shape_is_refused():
    (state,) = compile_on_gpu(accumulator()).create_infer_request().query_state()
    with pytest.raises(RuntimeError, match=r"State 'total' is f32\[3\].*f32\[4\]"):
        state.state = ov.Tensor(random(4))


@pytest.mark.parametrize(("config", "tolerance"), [(STRICT, 1e-5), (F16, 5e-3)], ids=["f32", "f16"])
def test_caches_survive_growth_and_beam_search(config, tolerance):
    talk = Conversation(compile_on_gpu(decoder(), config), tolerance)
    talk.step(5)
    talk.step(249)
    for _ in range(4):
        talk.step()
    for order in [(0, 0, 0), (2, 0, 1), (0, 1, 2), (1, 1, -3), (2,)]:
        talk.step(order=order)
    assert_close([talk.states()["keys"].state.data], talk.keys, tolerance)


@pytest.mark.parametrize("prompt", [1, 100])
def test_a_decode_step_is_one_launch_and_copies_no_cache(prompt, meter):
    talk = Conversation(compile_on_gpu(decoder()))
    for tokens in (prompt, 1, 1):
        talk.step(tokens)
    before = meter.counters()
    for _ in range(20):
        talk.step()
    used = meter.counters() - before
    assert (used.graph_launches, used.copies, used.stream_waits) == (20, 40, 20)
    assert (used.kernel_launches, used.graph_captures, used.device_allocations) == (0, 0, 0)
    assert used.copied_bytes / 20 < 2048 < talk.keys.nbytes


def test_requests_have_their_own_caches(compiled):
    first, second = Conversation(compiled), Conversation(compiled)
    for tokens in (3, 1, 1, 1):
        first.step(tokens)
        second.step(2 * tokens)


def test_caches_can_be_trimmed_and_reset(compiled):
    talk = Conversation(compiled)
    talk.step(9)
    for state in talk.states().values():
        state.state = ov.Tensor(state.state, [0, 0, 0, 0], [1, HEADS, 4, FEATURES])
    talk.keys = talk.keys[:, :, :4]
    talk.step()
    talk.states()["values"].state = ov.Tensor(np.tanh(talk.keys))
    talk.step()
    talk.request.reset_state()
    talk.keys = None
    talk.step(2, order=(0, 1))


def test_a_failed_step_leaves_the_caches_as_they_were(compiled):
    talk = Conversation(compiled)
    for tokens in (4, 1, 1):
        talk.step(tokens, order=(0, 1))
    x, mask, order = talk.inputs(1, (1, 0))
    with pytest.raises(RuntimeError, match="does not broadcast"):
        talk.request.infer([x, mask[..., :3], order])
    with pytest.raises(RuntimeError, match="beam index 2 is outside the states' batch of 2"):
        talk.request.infer([x, mask, order + 1])
    talk.step(order=(0, 1))


def test_caches_that_grow_at_different_rates():
    request = compile_on_gpu(decoder(second_takes_all=False)).create_infer_request()
    x = random(1, HEADS, 3, FEATURES)
    for count in (1, 2, 3):
        results = request.infer([x, random(1, 1, 1, 1), np.int32([0])]).to_tuple()
        assert_close(results, [count * x.sum(2), count * np.tanh(x[:, :, -1])])
