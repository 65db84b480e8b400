"""The graph that one inference launches on our own kernels, at the published widths."""

import json
import subprocess
import sys

import numpy as np
import openvino as ov
import pytest
import torch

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
from support import (
    F16,
    OWN,
    compile_on_gpu,
    core,
    fallbacks,
    need_tensor_cores,
    relative_error,
    steps,
)
from support.device import used_by

pytestmark = pytest.mark.filterwarnings("ignore")

NETWORKS = {
    "resnet-50": (56, lambda: classifier("resnet")),
    "bert-base": (62, lambda: encoder(vocab_size=1000)),
    "vit-b": (62, lambda: classifier("vit")),
    "minilm": (32, lambda: encoder(**widths(6, 12, 384))),
    "detector": (72, detector),
    "efficientnet-b0": (104, efficientnet),
    "swin-t": (68, lambda: classifier("swin")),
}
QUICK = ["minilm", "efficientnet-b0"]
each_precision = pytest.mark.parametrize("config", [F16, {}], ids=["f16", "default"])


def assert_graph(meter, compiled, infer, count):
    used = used_by(meter, infer)
    assert (len(steps(compiled)), used.graph_launches, used.graph_kernels) == (count, 1, count)
    if core().get_property("NVIDIA", "DEVICE_ARCHITECTURE").endswith(("90", "100", "120")):
        assert used.programmatic_edges == count - 1


@pytest.mark.large
@each_precision
@pytest.mark.parametrize("name", NETWORKS)
def test_each_step_is_one_kernel_that_is_launched_ahead(meter, name, config, capfd):
    need_tensor_cores()
    count, make = NETWORKS[name]
    network = make()
    feed = network.feed(1)
    compiled = compile_on_gpu(with_shapes_of(feed, network.convert()), config | OWN)
    assert fallbacks(capfd) == []
    expected = network.module(*map(torch.from_numpy, feed)).detach().numpy()
    assert relative_error(compiled(feed)[0], expected) < 2e-2
    assert_graph(meter, compiled, lambda: compiled(feed), count)


@each_precision
@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[] if n in QUICK else pytest.mark.large) for n in NETWORKS]
)
def test_inspect_expects_the_same_steps_and_none_only_moves_a_products_data(name, config, tmp_path):
    count, make = NETWORKS[name]
    network = make()
    ov.save_model(with_shapes_of(network.feed(1), network.convert()), tmp_path / "m.xml", False)
    command = [sys.executable, "-m", "openvino_nvidia", "inspect", "--json", tmp_path / "m.xml"]
    found = json.loads(subprocess.check_output(command + ["--precision", "f16"] * bool(config)))[
        "steps"
    ]
    assert len(found) == count
    # The detector's two upsamplings each fill a part of a concatenation.
    assert sum(step["type"] in ("Eltwise", "Reorder") for step in found) == 2 * (name == "detector")


@pytest.mark.parametrize(
    ("layers", "count"), [(2, 16), pytest.param(30, 156, marks=pytest.mark.large)]
)
@each_precision
def test_a_decode_step_of_smollm2(meter, layers, count, config):
    need_tensor_cores()
    model = stateful_graph(
        llama(**SMOLLM2 | {"num_hidden_layers": layers, "vocab_size": 1000}), True
    )
    compiled = compile_on_gpu(model, config | OWN)
    request = compiled.create_infer_request()

    def decode(position):
        ids = np.int64([[position]])
        request.infer([ids, np.ones((1, position + 1), np.int64), ids, np.int32([0])])

    for position in range(4):
        decode(position)
    assert_graph(meter, compiled, lambda: decode(4), count)
