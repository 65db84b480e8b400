"""What is compiled grows no faster than the model."""

import numpy as np
import openvino as ov
import openvino.opset15 as opset15
import openvino.opset16 as ops
import pytest

from openvino_nvidia.properties import device_memory_in_use
from support import assert_close, build, compile_on_gpu, random, real
from support.device import used_by

WEIGHTS = random(32, 64) / 30


def gated(state, x):
    keep, new = ops.split(ops.matmul(state + x, WEIGHTS, False, False), 1, 2).outputs()
    return ops.sigmoid(keep) * state + ops.tanh(new)


def gated_in_numpy(state, x):
    keep, new = np.split((state + x) @ WEIGHTS, 2, 1)
    return state / (1 + np.exp(-keep)) + np.tanh(new)


@pytest.mark.parametrize(
    ("cell", "twin"),
    [(gated, gated_in_numpy), (lambda h, x: h * real(0.5) + x, lambda h, x: h / 2 + x)],
    ids=["gated", "average"],
)
def test_the_steps_of_an_unrolled_recurrence_share_their_kernels(meter, cell, twin):
    def model(x):
        states = [ops.gather(x, 0, 0)]
        for time in range(1, x.shape[0]):
            states.append(cell(states[-1], ops.gather(x, time, 0)))
        return ops.concat(states, 0)

    for length in (32, 320):
        x, before = random(length, 1, 32), meter.counters()
        compiled = compile_on_gpu(build(model, x))
        assert (meter.counters() - before).kernels_compiled <= 20
        states = [np.float64(x[0])]
        for entry in x[1:]:
            states.append(twin(states[-1], entry))
        assert_close(compiled(x).to_tuple(), np.concatenate(states), 1e-3)


@pytest.mark.parametrize("chained", [False, True])
def test_a_concatenation_of_many_dynamic_lengths(chained):
    def model(*parts):
        whole = ops.concat(list(parts), 0)
        if chained:
            whole = parts[0]
            for part in parts[1:]:
                whole = ops.concat([whole, part], 0)
        return [whole, ops.reshape(whole, np.int64([-1]), False), ops.shape_of(whole)]

    parts = [random(k % 4, 3, seed=k) for k in range(70)]
    whole = np.concatenate(parts)
    compiled = compile_on_gpu(build(model, *parts, dynamic=[0]))
    assert_close(compiled(parts).to_tuple(), [whole, whole.ravel(), np.int64(whole.shape)])


def squeezed(x):
    return ops.matmul(opset15.squeeze(x), random(256, 256), False, False)


def test_a_squeeze_without_axes_compiles_once_for_each_rank_and_shares_the_weights(meter):
    compiled = compile_on_gpu(build(squeezed, random(1, 1, 256), dynamic=[0, 1]))

    def infer(*shapes):
        for shape in shapes:
            x = random(*shape, 256)
            assert_close(compiled(x).to_tuple(), x.squeeze() @ random(256, 256), 1e-4)

    infer((1, 20), (1, 1), (2, 3), (3, 1))
    assert used_by(meter, lambda: infer((1, 21), (1, 1), (4, 2), (5, 1))).programs_compiled == 0
    assert compiled.get_property(device_memory_in_use) < 2 * random(256, 256).nbytes


def test_a_model_that_compiles_at_its_first_inference_has_read_its_file(tmp_path):
    model = build(squeezed, random(1, 1, 256), dynamic=[1])
    ov.save_model(model, tmp_path / "model.xml", compress_to_fp16=False)
    compiled, x = compile_on_gpu(tmp_path / "model.xml"), random(1, 3, 256)
    with (tmp_path / "model.bin").open("r+b") as weights:
        weights.write(bytes(100_000))
    assert_close(compiled(x).to_tuple(), x[0] @ random(256, 256), 1e-4)


def test_the_lengths_of_real_texts_settle_into_graphs(meter):
    compiled = compile_on_gpu(build(lambda x: ops.softmax(x, 1), random(1, 4), dynamic=[0]))
    lengths = np.clip(np.random.default_rng(0).lognormal(4.3, 0.7, (2, 3000)), 1, 512).astype(int)
    for part in lengths:
        used = used_by(meter, lambda part=part: [compiled(np.ones((n, 4), "f")) for n in part])
    assert used.graph_launches > 0.95 * 3000 and used.graph_captures < 100


def test_more_shapes_than_are_kept_do_not_capture_without_end(meter):
    compiled = compile_on_gpu(build(ops.relu, random(1), dynamic=True))
    compiled(random(2000))
    used = used_by(meter, lambda: [compiled(np.ones(n // 2, "f")) for n in range(2, 3000)])
    assert used.graph_captures <= 1024
