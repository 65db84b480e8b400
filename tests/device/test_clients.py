"""OpenVINO's meta-devices and tools, and the habits of programs that use it."""

import gc
import re
import sys

import numpy as np
import onnx
import openvino as ov
import openvino.opset16 as ops
import pytest

from support import STRICT, assert_close, build, compile_on_gpu, core, random
from support.device import (
    NO_FALLBACK,
    WEIGHTS,
    WIDTH,
    assert_computes,
    expected,
    network,
    run,
    run_script,
    used_by,
    with_unsupported_middle,
)


def test_hetero_splits_a_model_between_the_gpu_and_the_cpu(meter):
    compiled = core().compile_model(with_unsupported_middle(), "HETERO:NVIDIA,CPU", STRICT)
    assert sorted(compiled.get_property("EXECUTION_DEVICES")) == ["CPU", "NVIDIA.0"]
    x, before = random(2, WIDTH), meter.counters()
    scaled, text = compiled([x, np.array(["ab", "cdefg"])]).to_tuple()
    assert (meter.counters() - before).graph_launches > 0
    assert_close([scaled], np.cos(expected(x) * [[2], [5]]))
    assert list(text) == ["ab", "cdefg"]


def test_a_model_split_by_hetero_is_exported_and_imported():
    model = network(-1)
    for node in model.get_ops():
        node.rt_info["affinity"] = "CPU" if node.friendly_name == "sine" else "NVIDIA"
    exported = core().compile_model(model, "HETERO:NVIDIA,CPU", STRICT).export_model()
    imported = core().import_model(exported, "HETERO:NVIDIA,CPU")
    assert sorted(imported.get_property("EXECUTION_DEVICES")) == ["CPU", "NVIDIA"]
    assert_computes(imported, 5)


@pytest.mark.parametrize("rows", [2, -1])
@pytest.mark.parametrize("device", ["AUTO:NVIDIA,CPU", "MULTI:NVIDIA"])
def test_auto_runs_on_the_gpu(meter, device, rows):
    compiled = core().compile_model(network(rows), device, NO_FALLBACK)
    used = used_by(meter, lambda: assert_computes(compiled))
    assert used.copied_bytes == 2 * 2 * WIDTH * 4
    assert [name[:6] for name in compiled.get_property("EXECUTION_DEVICES")] == ["NVIDIA"]


def test_batch_runs_four_requests_as_one_launch(meter):
    compiled = core().compile_model(network(1), "BATCH:NVIDIA(4)", {"AUTO_BATCH_TIMEOUT": 2000})
    queue = ov.AsyncInferQueue(compiled, 4)
    x, before = random(4, WIDTH), meter.counters()
    for row in x:
        queue.start_async(row[None])
    queue.wait_all()
    assert (meter.counters() - before).graph_launches == 1
    results = np.concatenate([request.get_output_tensor().data for request in queue])
    assert_close([results], expected(x), 1e-3)


def test_two_gpus(simulator):
    script = """
        assert [d for d in core().available_devices if "NVIDIA" in d] == ["NVIDIA.0", "NVIDIA.1"]
        second = core().compile_model(network(), "NVIDIA.1")
        assert second.get_property("EXECUTION_DEVICES") == ["NVIDIA.1"]
        assert set(core().query_model(network(), "NVIDIA.1").values()) == {"NVIDIA.1"}
        assert_computes(second)
        assert_computes(core().import_model(second.export_model(), "NVIDIA.0"))
        with pytest.raises(RuntimeError, match="no NVIDIA.2: the driver shows 2 GPUs"):
            core().compile_model(network(), "NVIDIA.2")

        # Touching another GPU's memory is a fault here, so this shows where the model runs.
        shape = ov.Shape([2, WIDTH])
        here = core().get_default_context("NVIDIA.1").create_tensor(ov.Type.f32, shape, {})
        here.copy_from(ov.Tensor(random(2, WIDTH)))
        request = second.create_infer_request()
        request.set_tensor("x", here)
        assert_computes(lambda _: request.infer())
        first = core().get_default_context("NVIDIA.0")
        with pytest.raises(RuntimeError, match="NVIDIA.1 cannot use a tensor that is on NVIDIA.0"):
            request.set_tensor("x", first.create_tensor(ov.Type.f32, shape, {}))
        with pytest.raises(RuntimeError, match="memory of NVIDIA.0"):
            first.create_tensor(ov.Type.f32, shape, here.get_params())

        core().set_property("NVIDIA.1", {"NUM_STREAMS": 2})
        assert [core().get_property(f"NVIDIA.{k}", "NUM_STREAMS") for k in (0, 1)] == [1, 2]

        config = {"PERFORMANCE_HINT": "CUMULATIVE_THROUGHPUT", **NO_FALLBACK}
        both = core().compile_model(network(-1), "AUTO:NVIDIA.0,NVIDIA.1", config)
        assert both.get_property("EXECUTION_DEVICES") == ["NVIDIA.0", "NVIDIA.1"]
        queue, results = ov.AsyncInferQueue(both), []
        assert len(queue) == 4 + 2
        queue.set_callback(lambda request, _: results.append(output_of(request)))
        for _ in range(60):
            queue.start_async(random(300, WIDTH))
        queue.wait_all()
        assert_close(results, [expected(random(300, WIDTH))] * 60, 1e-3)
        settings = both.get_property("DEVICE_PROPERTIES")
        assert all(settings[f"NVIDIA.{k}"]["NVIDIA_NUMBER_OF_CUDA_GRAPHS"] for k in (0, 1))
    """
    run_script(script, SIMULATOR_GPUS="2")


def test_cuda_visible_devices_hides_gpus(simulator):
    script = """
        assert core().get_property("NVIDIA", "AVAILABLE_DEVICES") == ["0"]
        assert_computes(compile_on_gpu(network()))
        with pytest.raises(RuntimeError, match="no NVIDIA.1"):
            core().compile_model(network(), "NVIDIA.1")
    """
    run_script(script, SIMULATOR_GPUS="3", CUDA_VISIBLE_DEVICES="2")


@pytest.mark.parametrize(
    ("rows", "options", "printed"),
    [
        (
            2,
            "-hint latency -pc -exec_graph_path steps.xml",
            r"product +Status.EXECUTED +layerType: MatMul",
        ),
        (2, "-hint throughput -infer_precision f16", "4 inference requests"),
        (-1, "-hint none -nstreams 2 -data_shape [3,16][5,16]", "NUM_STREAMS: 2"),
    ],
)
def test_the_stock_benchmark_app(tmp_path, rows, options, printed):
    ov.save_model(network(rows), tmp_path / "model.xml")
    tool = "from openvino.tools.benchmark.main import main; main()"
    command = [sys.executable, "-c", tool, "-m", "model.xml", "-d", "NVIDIA", "-niter", "8"]
    output = run(command + options.split(), tmp_path)
    assert re.search(printed, output), output
    assert "Throughput:" in output
    assert "NVIDIA.0" in output
    assert ("float16" in output) == ("f16" in options)
    if "exec_graph" in options:
        assert re.search(r'execTimeMcs="\d+"', (tmp_path / "steps.xml").read_text())


def test_a_new_request_for_each_call_of_a_cached_onnx_model(meter, tmp_path):
    graph = onnx.parser.parse_graph(
        "g (float[2,16] x) => (float[2,16] y) { p = MatMul(x, w) y = Sin(p) }"
    )
    graph.initializer.append(onnx.numpy_helper.from_array(WEIGHTS, "w"))
    path = tmp_path / "détecteur 1.onnx"
    onnx.save(onnx.helper.make_model(graph), path)
    for warm in (False, True):
        own, before = ov.Core(), meter.counters()
        own.set_property({"CACHE_DIR": str(tmp_path / "the cache é")})
        compiled = own.compile_model(str(path), "NVIDIA")
        assert compiled.get_property("LOADED_FROM_CACHE") == warm
        compiles = (meter.counters() - before).programs_compiled
        assert compiles == 0 if warm else compiles > 0

        outputs, before = [], meter.counters()
        for seed in range(5):
            request = compiled.create_infer_request()
            request.infer(random(2, WIDTH, seed=seed))
            outputs.append(request.get_output_tensor(0).data)
            del request
        used = meter.counters() - before
        gc.collect()
        assert_close(outputs, [np.sin(random(2, WIDTH, seed=k) @ WEIGHTS) for k in range(5)], 1e-2)
        assert used.device_allocations == used.pinned_allocations == used.streams_created == 0
        assert (used.graph_captures, used.graph_launches) == (0, 5)


def pooled_convolution(image):
    features = ops.convolution(image, random(4, 3, 3, 3), [2, 2], [1, 1], [1, 1], [1, 1])
    return ops.reduce_mean(ops.relu(features), [2, 3])


def attended(tokens):
    queries = ops.matmul(tokens, WEIGHTS, False, False)
    return ops.mvn(
        ops.scaled_dot_product_attention(queries, tokens, tokens), [-1], True, 1e-5, "inside_sqrt"
    )


@pytest.mark.parametrize(
    ("function", "axes", "draw"),
    [
        (pooled_convolution, [2, 3], lambda between: (1, 3, between(1, 60), between(1, 60))),
        (attended, [0, 1], lambda between: (between(1, 3), between(1, 40), WIDTH)),
    ],
)
def test_3000_random_shapes_compile_nothing_and_memory_levels_off(meter, function, axes, draw):
    generator = np.random.default_rng(0)
    model = build(function, random(*draw(generator.integers)), dynamic=axes)
    compiled, reference = compile_on_gpu(model), core().compile_model(model, "CPU", STRICT)
    levels = []
    for call in range(3000):
        x = random(*draw(generator.integers))
        result = compiled(x)[0]
        if call % 100 == 0:
            assert_close([result], reference(x)[0], 1e-4)
        levels.append(meter.counters())
    assert (levels[-1] - levels[3]).programs_compiled == 0
    assert (levels[-1] - levels[0]).device_allocations < 20
    late = levels[-1] - levels[2500]
    assert (late.live_device_bytes, late.live_pinned_bytes) == (0, 0)
    assert late.live_handles < 100
    assert compiled.get_property("NVIDIA_NUMBER_OF_CUDA_GRAPHS") <= 1024
