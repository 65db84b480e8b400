"""Builds small models, runs them on NVIDIA and compares the results."""

import collections
import functools

import numpy as np
import openvino as ov
import openvino.opset16 as ops
import pytest

import openvino_nvidia  # noqa: F401

STRICT = {"EXECUTION_MODE_HINT": "ACCURACY"}
F16 = {"INFERENCE_PRECISION_HINT": "f16"}
BF16 = {"INFERENCE_PRECISION_HINT": "bf16"}
OWN = {"NVIDIA_KERNELS": "OWN"}
LIBRARY = {"NVIDIA_KERNELS": "LIBRARY"}


@functools.cache
def core():
    return ov.Core()


def random(*shape, dtype=np.float32, seed=0):
    """Normal numbers, or small integers. They depend only on the arguments."""
    generator = np.random.default_rng([seed, *shape])
    if np.issubdtype(dtype, np.floating):
        return np.asarray(generator.standard_normal(shape), dtype)
    low = -9 if np.issubdtype(dtype, np.signedinteger) else 0
    return np.asarray(generator.integers(low, 2 if dtype is bool else 10, shape), dtype)


def real(value):
    """A scalar for a node's operators, which take NumPy's scalars for integers."""
    return ops.constant(np.float32(value))


def build(function, *arrays, dynamic=False):
    """The model that `function` makes from one parameter for each array.

    `dynamic` is True for all extents, or a list of the axes that are dynamic in every input.
    """

    def declared(shape):
        axes = range(len(shape)) if dynamic is True else dynamic or ()
        return [-1 if axis in axes else extent for axis, extent in enumerate(shape)]

    parameters = [
        ops.parameter(declared(array.shape), array.dtype, name=f"input{position}")
        for position, array in enumerate(arrays)
    ]
    results = function(*parameters)
    results = results if isinstance(results, list | tuple) else [results]
    ports = [port for r in results for port in (r.outputs() if isinstance(r, ov.Node) else [r])]
    return ov.Model(ports, parameters)


def has_tensor_cores():
    """Those of sm_80 and later, which take bf16 and TF32 too."""
    return "BF16" in core().get_property("NVIDIA", "OPTIMIZATION_CAPABILITIES")


def need_tensor_cores():
    if not has_tensor_cores():
        pytest.skip("needs a GPU of compute capability 8.0 or later")


def need_published(name):
    """Gives the name of a model on Hugging Face back, unless it is out of reach and not cached."""
    import huggingface_hub

    try:
        huggingface_hub.hf_hub_download(name, "config.json")
    except huggingface_hub.errors.LocalEntryNotFoundError:
        pytest.skip(f"needs the network, for {name}")
    return name


def compile_on_gpu(model, config=STRICT):
    if BF16.items() <= config.items():
        need_tensor_cores()
    return core().compile_model(model, "NVIDIA", config)


def assert_close(results, expected, tolerance=1e-5):
    """Integers must be equal. Reals must be close, with the same NaNs and infinities."""
    expected = expected if isinstance(expected, list | tuple) else [expected]
    for got, want in zip(results, map(np.asarray, expected), strict=True):
        assert got.shape == want.shape
        if got.dtype.kind == "f":
            scale = max(1.0, float(np.abs(want[np.isfinite(want)]).max(initial=0)))
            np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance * min(scale, 10))
        else:
            np.testing.assert_array_equal(got, want)


def check(function, arrays, expected, *, dynamic=False, config=STRICT, tolerance=1e-5):
    """Runs `function` as a model, compares its results, and returns the compiled model."""
    compiled = compile_on_gpu(build(function, *arrays, dynamic=dynamic), config)
    assert_close(compiled(list(arrays)).to_tuple(), expected, tolerance)
    return compiled


def fallbacks(capfd):
    """The plugin's warnings, apart from that the simulator cannot load what nvcc has built."""
    lines = capfd.readouterr().err.splitlines()
    return [line for line in lines if "openvino-nvidia: warning" in line and "prebuilt" not in line]


def relative_error(got, want):
    return float(np.linalg.norm(got - want) / np.linalg.norm(want))


def steps(compiled):
    """The rt_info of each kernel or library call, in order."""
    infos = (
        {name: value.astype(str) for name, value in node.rt_info.items()}
        for node in compiled.get_runtime_model().get_ops()
    )
    found = [info for info in infos if info["layerType"] not in ("Input", "Output")]
    return sorted(found, key=lambda info: int(info["execOrder"]))


def implementations(compiled):
    return [step["primitiveType"] for step in steps(compiled)]


def step_counts(compiled):
    return dict(collections.Counter(step["layerType"] for step in steps(compiled)))
