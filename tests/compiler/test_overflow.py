"""Under the f16 hint, a result is finite and right wherever it is in f32."""

import io

import numpy as np
import openvino as ov
import openvino.opset16 as ops
import pytest

from support import (
    F16,
    LIBRARY,
    OWN,
    STRICT,
    build,
    compile_on_gpu,
    core,
    random,
    real,
    relative_error,
    steps,
)
from support.device import output_of, used_by
from support.states import Conversation, decoder

WARNING = "does not fit f16"
SCALE = "ACTIVATIONS_SCALE_FACTOR"


def linear(x, inputs, outputs, size=1.0):
    return ops.matmul(x, random(inputs, outputs) * np.float32(size), False, False)


def convolve(x, size, inputs=8):
    filters = random(8, inputs, 1, 1, seed=int(size * 1000)) * np.float32(size)
    return ops.convolution(x, filters, [1, 1], [0, 0], [0, 0], [1, 1]) + random(1, 8, 1, 1)


def normalised(x):
    return x / ops.sqrt(ops.reduce_mean(x * x, [-1], True))


def convolutions(x):
    for size in [100, 0.01, 0.1, 0.1]:
        x = ops.relu(convolve(x, size))
    return x


def joined_convolutions(x):
    parts = ops.concat([ops.relu(convolve(x, 0.1)), ops.relu(convolve(x, 100))], 1)
    return ops.relu(convolve(ops.relu(convolve(parts, 0.01, 16)), 0.1))


def compressed(x):
    codes = ops.convert(random(128, 64, dtype=np.int8), "f32")
    return ops.relu(ops.matmul(linear(x, 64, 64, 20), codes * real(1e-4), False, True))


def hidden_key(x):
    """One key overflows to -inf, which as a score would only have no weight."""
    weights = np.zeros((16, 16), np.float32)
    weights[0, 0] = -100
    keys = ops.matmul(ops.abs(x), weights, False, False)
    return ops.scaled_dot_product_attention(ops.abs(x) * real(1e-8), keys, ops.tanh(x))


def linear_attention(x):
    y = ops.elu(linear(x, 64, 16, 0.1), 1.0) + real(1)
    total = ops.matmul(y, ops.reduce_sum(y, [0], True), False, True)
    return ops.matmul(y, ops.matmul(y, y, True, False), False, False) / total


def selected(x):
    y = linear(x, 64, 32, 20)
    return ops.gather(y, ops.gather(ops.non_zero(ops.is_finite(y)), 0, 0), 0) / real(1e5)


# Each overflows for inputs of size 1000, and not for those of size 1.
MODELS = {
    "a matmul before a norm": (lambda x: normalised(linear(x, 64, 32, 20)), (4, 64)),
    "two matmuls": (lambda x: linear(linear(x, 64, 64, 20), 64, 8, 1e-3), (4, 64)),
    "an input": (lambda x: linear(x * real(100), 64, 32, 1e-3), (4, 64)),
    "a bounded function": (lambda x: ops.tanh(linear(x, 64, 32, 20) / real(1e5)), (4, 64)),
    "convolutions with ReLU": (convolutions, (1, 8, 4, 4)),
    "joined convolutions": (joined_convolutions, (1, 8, 4, 4)),
    "compressed weights": (compressed, (2, 64)),
    "a key": (hidden_key, (1, 2, 9, 16)),
    "linear attention": (linear_attention, (40, 64)),
    "a shape": (selected, (4, 64)),
}


def assert_right(compiled, model, x, tolerance=1e-2):
    want = core().compile_model(model, "CPU", STRICT)(x)[0]
    assert relative_error(compiled(x)[0], want) < tolerance


def precisions(compiled):
    return {step["runtimePrecision"] for step in steps(compiled)}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("dynamic", [False, [0]], ids=["static", "dynamic"])
@pytest.mark.parametrize("kernels", [OWN, LIBRARY], ids=["own", "library"])
def test_the_model_goes_on_in_f32_once_it_overflows(kernels, name, dynamic, capfd):
    function, shape = MODELS[name]
    model = build(function, x := random(*shape), dynamic=dynamic)
    compiled = compile_on_gpu(model, F16 | kernels)
    for _ in range(3):
        assert_right(compiled, model, x)
    assert "f16" in precisions(compiled) and WARNING not in capfd.readouterr().err
    for size in [1000, 1, 1000]:
        assert_right(compiled, model, x * size)
    # Within one of our kernels, a sum stays f32 until it is stored.
    if kernels is LIBRARY or name != "a bounded function":
        assert "f16" not in precisions(compiled) and capfd.readouterr().err.count(WARNING) == 1


def test_watching_costs_no_wait_and_no_copy_and_f32_is_compiled_once(meter):
    model = build(convolutions, x := random(1, 8, 4, 4))
    request = compile_on_gpu(model, F16).create_infer_request()
    plain = compile_on_gpu(model, {}).create_infer_request()
    used, usual = (used_by(meter, lambda r=r: r.infer(x)) for r in [request, plain])
    assert (used.graph_launches, used.stream_waits, used.kernel_launches) == (1, 1, 0)
    assert used.copied_bytes == usual.copied_bytes
    for _ in range(2):
        request.infer(x * 1000)
    used = used_by(meter, lambda: request.infer(x * 1000))
    assert (used.graph_launches, used.stream_waits, used.programs_compiled) == (1, 1, 0)


def test_weights_that_do_not_fit(capfd):
    model = build(lambda x: linear(x, 64, 32, 1e5), x := random(4, 64))
    assert_right(compile_on_gpu(model, F16), model, x / 1000)
    assert capfd.readouterr().err.count(WARNING) == 1


def test_an_input_that_underflows_to_0_over_0():
    model = build(lambda x: normalised(linear(x, 64, 32)), x := random(4, 64) * 1e-10)
    assert_right(compile_on_gpu(model, F16), model, x)


def test_a_nan_that_comes_in_hides_no_overflow_and_slows_no_later_inference():
    model = build(MODELS["two matmuls"][0], x := random(4, 64))
    compiled, spoilt = compile_on_gpu(model, F16), x * 1000
    spoilt[0] = np.nan
    got = compiled(spoilt)[0]
    assert np.isnan(got[0]).all() and np.isfinite(got[1:]).all()
    assert_right(compiled, model, x)
    assert "f16" in precisions(compiled)


@pytest.mark.parametrize("features", [16, 136, 264])
@pytest.mark.parametrize("constant", [False, True])
def test_a_mask_is_no_overflow(constant, features, capfd):
    hidden = np.triu(np.ones((80, 80), np.float32), 1)

    def function(x, hidden):
        lowest = np.finfo(np.float32).min
        mask = np.triu(np.full((80, 80), lowest), 1) if constant else hidden * real(lowest)
        y = linear(x, 16, features, 0.1)
        return ops.matmul(ops.softmax(ops.matmul(y, y, False, True) + mask, -1), y, False, False)

    inputs = [random(2, 80, 16), hidden]
    model = build(function, *inputs)
    assert_right(compile_on_gpu(model, F16), model, inputs)
    assert WARNING not in capfd.readouterr().err


def test_all_requests_keep_their_caches():
    compiled = compile_on_gpu(decoder(), F16)
    first, second = Conversation(compiled, 1e-2), Conversation(compiled, 1e-2)
    for conversation in [first, second]:
        conversation.step(5)
    x, mask, order = first.inputs(1, [0])
    x[0, 0, 0, 0] = 1e5
    first.request.infer([x, mask, order])
    keys = first.states()["keys"].state.data
    np.testing.assert_allclose(keys, np.concatenate([first.keys, x], 2), rtol=1e-3)
    for _ in range(2):
        second.step()


def test_a_state_that_is_set_is_not_clamped():
    conversation = Conversation(compile_on_gpu(decoder(), F16))
    keys = random(1, 2, 3, 16) * np.float32(1e6)
    for state in conversation.states().values():
        state.state = ov.Tensor(keys)
    conversation.keys = keys
    conversation.request.infer(conversation.inputs(1, [0]))
    np.testing.assert_array_equal(conversation.states()["keys"].state.data[:, :, :3], keys)


def test_a_remote_tensor_that_is_both_input_and_output():
    model = build(lambda x: normalised(linear(x, 64, 64, 20)), x := random(4, 64) * 1000)
    model.output().set_names({"y"})
    request = compile_on_gpu(model, F16).create_infer_request()
    tensor = core().get_default_context("NVIDIA").create_tensor(ov.Type.f32, ov.Shape([4, 64]), {})
    tensor.copy_from(ov.Tensor(x))
    request.set_tensor(model.input().any_name, tensor)
    request.set_tensor("y", tensor)
    request.start_async()
    request.wait()
    tensor.copy_to(got := ov.Tensor(ov.Type.f32, [4, 64]))
    assert relative_error(got.data, core().compile_model(model, "CPU", STRICT)(x)[0]) < 1e-2


def test_requests_that_overflow_at_once():
    model = build(convolutions, x := random(1, 8, 4, 4))
    queue = ov.AsyncInferQueue(compile_on_gpu(model, F16 | {"NUM_STREAMS": 4}), 4)
    results = {}
    queue.set_callback(lambda request, k: results.update({k: output_of(request)}))
    for k in range(16):
        queue.start_async([x * (1000 if k % 2 else 1)], k)
    queue.wait_all()
    reference = core().compile_model(model, "CPU", STRICT)
    for k in range(16):
        assert relative_error(results[k], reference(x * (1000 if k % 2 else 1))[0]) < 1e-2


def residual_stream(x):
    for _ in range(2):
        x = x + (linear(ops.swish(linear(normalised(x), 64, 96)), 96, 64, 800) + random(64))
    return linear(normalised(x), 64, 8)


@pytest.mark.parametrize("source", ["property", "model", "export"])
def test_a_scale_factor_keeps_large_activations_in_f16(source, capfd):
    model = build(residual_stream, x := random(4, 64))
    plain = compile_on_gpu(model, F16)
    count = len(steps(plain))
    plain(x)
    assert WARNING in capfd.readouterr().err
    if source == "model":
        model.set_rt_info("8.0", ["runtime_options", SCALE])
    compiled = compile_on_gpu(model, F16 | ({} if source == "model" else {SCALE: 8.0}))
    if source == "export":
        compiled = core().import_model(io.BytesIO(compiled.export_model().getvalue()), "NVIDIA")
    assert_right(compiled, model, x)
    assert WARNING not in capfd.readouterr().err
    assert len(steps(compiled)) <= count
    assert compiled.get_property(SCALE) == (-1 if source == "model" else 8)
