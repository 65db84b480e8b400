"""The real compiler's report on the benchmark's networks, at full width and with few layers."""

import re
import time
from functools import partial

import numpy as np
import openvino.opset16 as ops
import pytest

from llama_graph import stateful_graph
from networks import (
    SMOLLM2,
    classifier,
    detector,
    efficientnet,
    encoder,
    llama,
    widths,
    with_shapes_of,
)
from support import F16, build, compile_on_gpu
from support.machine_code import kernels_of, programs_of

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.usefixtures("simulator")]

FEW = {"num_hidden_layers": 2, "vocab_size": 1000}


def static(network):
    return with_shapes_of(network.feed(1), network.convert())


def programs(model, config=F16):
    return programs_of(lambda: compile_on_gpu(model, config))


def kernels(model, config=F16):
    return [kernel for program in programs(model, config) for kernel in kernels_of(program)]


MODELS = {
    "resnet": lambda: static(classifier("resnet", depths=[1] * 4)),
    "bert": lambda: static(encoder(**FEW)),
    "smollm2": lambda: stateful_graph(llama(**SMOLLM2 | FEW), last_logits_only=True),
    "minilm": lambda: static(encoder(**widths(2, 12, 384) | FEW)),
    "vit": lambda: static(classifier("vit", num_hidden_layers=2)),
    "efficientnet": lambda: static(efficientnet()),
    "detector": lambda: static(detector()),
}
MARKS = {name: [pytest.mark.large] for name in ("minilm", "vit", "efficientnet", "detector")}


def assert_only_weights_are_read_early(kernel):
    """Only weights are `__restrict__`, and the simulator checks what the PTX copies early."""
    early = kernel.before_the_wait()
    assert all("CONSTANT" in line for line in early if re.search(r"\b(LDG|LD|STG|ST)\.", line))
    copies = kernel.ptx.partition("griddepcontrol.wait")[0].count("cp.async.c")
    assert sum("LDGSTS" in line for line in early) == copies


@pytest.mark.parametrize("name", [pytest.param(n, marks=MARKS.get(n, [])) for n in MODELS])
@pytest.mark.parametrize(
    "config", [F16, pytest.param({}, marks=pytest.mark.large)], ids=["f16", "default"]
)
def test_the_kernels_of_a_network(name, config, record_property):
    found = kernels(MODELS[name](), config)
    generated = [kernel for kernel in found if "using index_t" in kernel.source]
    record_property("kernels", (len(found), max(kernel.registers for kernel in found)))
    assert generated
    for kernel in generated:
        assert "using index_t = u32" in kernel.source
        assert not re.search(r"\b(div|rem|mul\.hi)\.[su]64", kernel.ptx), kernel.source

    assert any("mma.sync" in kernel.ptx for kernel in found)
    for kernel in generated if name in ("bert", "minilm", "vit") else []:
        # Four f32 that become f16 are 8 bytes.
        assert set(kernel.access_sizes("st")) <= {8, 16} or "_product<" in kernel.source
    for kernel in found:
        if "griddepcontrol" in kernel.ptx:
            assert_only_weights_are_read_early(kernel)
        if re.search(r"_product<|(tensor|decode)_attention<", kernel.source):
            assert kernel.serial_loads() <= 2, kernel.source[:400]
        assert kernel.spilled_bytes == 0, kernel.source
        # CUDA's sine and cosine keep an array for huge arguments.
        assert kernel.stack_bytes == 0 or re.search(r"\b(sin|cos)f?\(", kernel.source), (
            kernel.source
        )


@pytest.mark.large
@pytest.mark.parametrize(
    "network", [partial(classifier, "resnet"), encoder], ids=["resnet", "bert"]
)
def test_nvrtc_takes_at_most_8_cpu_seconds(network):
    found = programs(static(network()))
    start = time.process_time()
    assert len([kernel for program in found for kernel in kernels_of(program)]) > 20
    assert time.process_time() - start <= 8


CONTIGUOUS = {
    "gate": lambda x, y: ops.sigmoid(x) * y,
    "residual-norm": lambda x, y: ops.mvn(x + y, [1], True, 1e-5, "inside_sqrt"),
    "softmax": lambda x, y: ops.softmax(x + y, 1),
    "row-sums": lambda x, y: ops.reduce_sum(x * y, [1]),
    "column-sums": lambda x, y: ops.reduce_sum(x * y, [0]),
    "concat": lambda x, y: ops.concat([x, y], 1),
}


@pytest.mark.parametrize("dynamic", [False, [0]], ids=["static", "dynamic"])
@pytest.mark.parametrize("name", CONTIGUOUS)
def test_contiguous_data_is_read_16_bytes_at_a_time(name, dynamic):
    x = np.zeros((128, 768), np.float16)
    found = kernels(build(CONTIGUOUS[name], x, x, dynamic=dynamic))
    for kernel in found:
        partial_results = {4} if "workspace" in kernel.source else set()
        assert set(kernel.access_sizes("ld")) == {16} | partial_results


def test_a_model_ten_times_as_deep_compiles_no_more_kernels():
    def counts(layers):
        found = programs(static(encoder(tokens=16, **FEW | widths(layers, 2, 64))))
        return len(found), sum(program["source"].count("__global__") for program in found)

    shallow = counts(2)
    assert counts(20) == shallow
    assert shallow[0] <= 7 and 0 < shallow[1] <= 24
