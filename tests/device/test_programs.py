"""Programs in C++, the Ray Data example, and the examples in the docs."""

import re
import sys
from pathlib import Path

import numpy as np
import onnx
import openvino as ov
import pytest

from openvino_nvidia._library import own_library
from support import assert_close, core, random
from support.builds import need_whole_openvino
from support.device import CHECKOUT, WIDTH, expected, network, run

OPENVINO = Path(ov.__file__).parent
ON_ONES = expected(np.ones((1, WIDTH)))[0]


def test_the_cpp_example_runs_with_no_python_in_its_process(tmp_path):
    need_whole_openvino()
    ov.save_model(network(), tmp_path / "model.xml")
    prefixes = f"-DCMAKE_PREFIX_PATH={OPENVINO};{own_library().parent}"
    run(["cmake", "-S", CHECKOUT / "examples" / "cpp", "-B", tmp_path, "-GNinja", prefixes])
    run(["cmake", "--build", tmp_path])
    output = run(["./run_model", "model.xml"], tmp_path, LD_DEBUG="files", LD_DEBUG_OUTPUT="loads")
    assert "CUDA Graphs: 1" in output
    values = np.array(output.partition("First values:")[2].split(), float)
    assert_close([values], ON_ONES[:8], 1e-3)
    loaded = "".join(path.read_text() for path in tmp_path.glob("loads.*"))
    assert own_library().name in loaded
    assert "libpython" not in loaded


def test_each_pure_slot_of_the_interface_is_in_its_place(tmp_path):
    ov.save_model(network(-1), tmp_path / "model.xml", compress_to_fp16=False)
    (library,) = OPENVINO.glob("libs/libopenvino.so.*")
    includes = [f"-I{folder}/include" for folder in (OPENVINO, own_library().parent)]
    source = Path(__file__).with_name("slots.cpp")
    run(["g++", "-std=c++17", *includes, source, library, f"-Wl,-rpath,{library.parent}"], tmp_path)
    assert "All slots answered" in run(["./a.out", "model.xml", str(ON_ONES[0])], tmp_path)


@pytest.mark.parametrize("page", ["properties", "devices", "caching", "remote-tensors"])
def test_the_examples_in_the_docs_run(page, tmp_path):
    simulated = "simulated" in core().get_property("NVIDIA", "FULL_DEVICE_NAME").lower()
    if page == "devices" and not simulated and "NVIDIA.1" not in core().available_devices:
        pytest.skip("needs two GPUs")
    ov.save_model(network(-1), tmp_path / "model.xml")
    graph = onnx.parser.parse_graph("g (float[2,16] x) => (float[2,16] y) { y = Sin(x) }")
    onnx.save(onnx.helper.make_model(graph), tmp_path / "model.onnx")
    text = (CHECKOUT / "docs" / f"{page}.md").read_text()
    blocks = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    blocks = [block for block in blocks if not (simulated and "import torch" in block)]
    assert blocks
    run([sys.executable, "-c", "\n".join(blocks)], tmp_path, SIMULATOR_GPUS="2")


@pytest.mark.large
def test_ray_data_runs_one_actor_on_each_of_two_gpus(simulator, tmp_path):
    pytest.importorskip("ray.data")
    pandas = pytest.importorskip("pandas")

    ov.save_model(network(-1), tmp_path / "model.xml")
    (tmp_path / "inputs").mkdir()
    for part in range(16):
        np.save(tmp_path / "inputs" / f"{part}.npy", random(64, WIDTH, seed=part))
    # Without this file in its home, Ray asks the metadata services of three clouds where it is.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    environment = {
        "HOME": str(tmp_path),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ADDRESS": "local",
        # On any system, this keeps Ray on the loopback address.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        # Ray counts GPUs with NVML, which is not simulated.
        "RAY_OVERRIDE_RESOURCES": '{"CPU": 4, "GPU": 2}',
        "SIMULATOR_GPUS": "2",
    }
    script = CHECKOUT / "examples" / "ray_data.py"
    run([sys.executable, script, "model.xml", "inputs", tmp_path / "out"], tmp_path, **environment)
    rows = pandas.read_parquet(tmp_path / "out")
    inputs, outputs = (np.stack(list(rows[name])) for name in ("input", "output"))
    assert len(np.unique(inputs, axis=0)) == len(rows) == 16 * 64
    assert_close([outputs], expected(inputs), 1e-3)
    assert set(rows["gpu"]) == {"0", "1"}
