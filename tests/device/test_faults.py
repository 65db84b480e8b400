"""Fails each call of the driver and the libraries in turn."""

import contextlib
import gc
import re

import numpy as np
import openvino.opset16 as ops
import pytest

from support import STRICT, assert_close, build, compile_on_gpu, core, random
from support.bodies import branch
from support.device import leaving_nothing, run_script
from support.states import Conversation, accumulator, decoder

UNKNOWN_ERROR = 999
# A failure here has a way round: no graph, another algorithm, or nothing left to do.
SURVIVABLE = re.compile("Destroy|Free|Unload|Pop|Release|Capture|Heuristic|cudnnBackendFinalize")
# The list of devices is empty when these fail, and OpenVINO goes on to compile.
LISTING = {"cuInit", "cuDeviceGetCount", "cuDriverGetVersion"}


def layers():
    """cuDNN, cuBLASLt, generated kernels, and a branch that data decides."""

    def function(x):
        ones = [1, 1]
        image = ops.convolution(x, random(4, 4, 3, 3), ones, ones, ones, ones, name="filter")
        rows = ops.matmul(image, random(4, 8), False, False, name="product")
        positive = ops.greater(ops.reduce_sum(rows, np.int64([0, 1, 2, 3])), np.float32(0))
        return branch(positive, rows, lambda x: [ops.abs(x)], lambda x: [ops.negative(x)])

    return build(function, random(1, 4, 4, 4), dynamic=[0])


def each_call(simulator, action):
    """Yields the name and number of each call that `action` makes, or a sample of long runs."""
    gc.collect()
    before = simulator.calls()
    made = action()
    calls = simulator.calls() - before
    del made
    for name, count in sorted(calls.items()):
        for nth in sorted({*range(1, min(count, 12)), *range(count, 0, -7)}):
            yield name, nth


@contextlib.contextmanager
def failing(simulator, name, nth):
    """Gives a list that afterwards holds the error's message, if the block raised one."""
    errors = []
    simulator.fail(name, nth, UNKNOWN_ERROR if re.match("cu[A-Z]", name) else 0)
    try:
        yield errors
    except RuntimeError as error:
        errors.append(str(error))
        assert name in errors[0], (name, nth)
        assert re.search("(Compiling|Importing|Inference) failed on NVIDIA", errors[0]), (name, nth)
    assert simulator.pending_failures() == 0, (name, nth)


@pytest.mark.parametrize("start", ["compile", "import"])
def test_each_call_may_fail_while_a_model_is_made(simulator, start):
    model = layers()
    export = compile_on_gpu(model).export_model().getvalue()

    def make():
        if start == "compile":
            return compile_on_gpu(model)
        return core().import_model(export, "NVIDIA")

    x = random(1, 4, 4, 4)
    wanted = make()(x)[0]
    for name, nth in each_call(simulator, make):
        with leaving_nothing(simulator, collect=False):
            with failing(simulator, name, nth) as errors:
                make()
            assert errors or SURVIVABLE.search(name) or name in LISTING, (name, nth)
    np.testing.assert_array_equal(make()(x)[0], wanted)


def test_each_call_may_fail_in_an_inference(simulator):
    compiled = compile_on_gpu(layers())
    request, named = compiled.create_infer_request(), set()
    # A first run, the captures, a replay, and a shape that makes all memory grow.
    inputs = [random(batch, 4, 4, 4) for batch in (1, 1, 1, 1, 3)]
    wanted = [request.infer(x)[0] for x in inputs]

    def run_all():
        for x, y in zip(inputs, wanted, strict=True):
            assert_close(request.infer(x).to_tuple(), y)

    compiled.release_memory()
    for name, nth in each_call(simulator, run_all):
        compiled.release_memory()
        with leaving_nothing(simulator, collect=False):
            with failing(simulator, name, nth) as errors:
                run_all()
            named.update(re.findall(r"In the step for \w+ '(\w+)'", "".join(errors)))
            run_all()
            compiled.release_memory()
    assert {"filter", "product"} <= named


def test_each_call_may_fail_without_changing_the_caches(simulator):
    compiled = compile_on_gpu(decoder(), {**STRICT, "PERF_COUNT": True})

    def warm_conversation():
        talk = Conversation(compiled)
        talk.step(3, order=(0, 1))
        return talk

    def reorder(talk):
        keys = talk.keys
        try:
            talk.step(order=(1, 0))
        except RuntimeError:
            talk.keys = keys
            raise

    first = warm_conversation()
    compiled.release_memory()
    for name, nth in each_call(simulator, lambda: reorder(first)):
        talk = warm_conversation()
        compiled.release_memory()
        with failing(simulator, name, nth):
            reorder(talk)
        talk.step(order=(1, 1))


def test_each_call_may_fail_without_changing_a_state(simulator):
    request, x = compile_on_gpu(accumulator()).create_infer_request(), random(3)
    for _ in range(3):
        request.infer([x])
    count = 4
    for name, nth in each_call(simulator, lambda: request.infer([x])):
        with failing(simulator, name, nth):
            request.infer([x])
            count += 1
        assert_close([request.query_state()[0].state.data], count * x)


@pytest.mark.parametrize("call", ["cuStreamSynchronize", "cuGraphLaunch"])
def test_after_a_sticky_error_every_call_says_to_restart(simulator, call):
    script = """
        compiled, other = compile_on_gpu(network()), compile_on_gpu(network())
        export, context = compiled.export_model().getvalue(), core().get_default_context("NVIDIA")
        request = compiled.create_infer_request()
        simulator.fail(sys.argv[1], status=700)
        for action in (
            lambda: assert_computes(request.infer),
            lambda: assert_computes(request.infer),
            lambda: assert_computes(other),
            lambda: compile_on_gpu(network()),
            lambda: core().import_model(export, "NVIDIA"),
            lambda: context.create_tensor(ov.Type.u8, ov.Shape([4]), {}),
            other.release_memory,
        ):
            with pytest.raises(RuntimeError, match=f"restarted, because {sys.argv[1]}.*ILLEGAL"):
                action()
        assert_computes(core().compile_model(network(), "CPU", STRICT))
    """
    run_script(script, call)
