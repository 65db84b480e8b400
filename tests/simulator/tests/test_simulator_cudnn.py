"""The stand-in cuDNN computes from its descriptors, and its engines behave as their notes say."""

import ctypes
from dataclasses import replace

import numpy as np
import pytest
import torch

from simulator.client import offset
from simulator.cudnn_backend import Backend, CudnnError, attribute, tree
from simulator.cudnn_graphs import UIDS, Convolution

FUSED = Convolution(epilogue=("residual", "bias", "RELU_FWD"))


class Problem:
    def __init__(self, cuda, convolution):
        self.cuda, self.convolution = cuda, convolution
        self.backend = cuda.enter_context(Backend(cuda.library))
        self.handle = cuda.create("cudnnCreate", "cudnnDestroy")
        cuda.call("cudnnSetStream", self.handle, cuda.stream)
        handle = attribute("OPERATIONGRAPH_HANDLE", "HANDLE", [self.handle])
        self.graph = self.backend.build(convolution.graph(handle))

        self.dtype = {"FLOAT": np.float32, "HALF": np.float16}[convolution.data_type]
        x, w, y = convolution.x, convolution.w, convolution.y
        extras = {"residual": y, "bias": (1, w[0], *[1] * (len(y) - 2))}
        shapes = {"x": x, "w": w, "y": y} | {
            k: extras[k] for k in extras.keys() & convolution.epilogue
        }
        random = np.random.default_rng(0)
        self.host = {k: random.normal(size=shapes[k]).astype(self.dtype) for k in sorted(shapes)}
        self.device = {k: cuda.upload(np.moveaxis(array, 1, -1)) for k, array in self.host.items()}

    def engines(self, mode):
        return list(self.backend.engine_configs(self.graph, mode))

    def run(self, config):
        plan = self.backend.build(
            tree(
                "EXECUTION_PLAN",
                attribute("EXECUTION_PLAN_HANDLE", "HANDLE", [self.handle]),
                attribute("EXECUTION_PLAN_ENGINE_CONFIG", "BACKEND_DESCRIPTOR", [config]),
            )
        )
        (size,) = self.backend.get(
            plan, "EXECUTION_PLAN_WORKSPACE_SIZE", "INT64", (ctypes.c_int64 * 1)()
        )
        pack = tree(
            "VARIANT_PACK",
            attribute("VARIANT_PACK_UNIQUE_IDS", "INT64", [UIDS[name] for name in self.device]),
            attribute("VARIANT_PACK_DATA_POINTERS", "VOID_PTR", list(self.device.values())),
            attribute("VARIANT_PACK_WORKSPACE", "VOID_PTR", [size and self.cuda.allocate(size)]),
        )
        self.backend.call("cudnnBackendExecute", self.handle, plan, self.backend.build(pack))
        name = "x" if self.convolution.backward else "y"
        shape = np.moveaxis(self.host[name], 1, -1).shape
        return np.moveaxis(self.cuda.download(self.device[name], shape, self.dtype), -1, 1)

    def error(self, config):
        c = self.convolution
        t = {name: torch.tensor(array, dtype=torch.float64) for name, array in self.host.items()}
        rank = len(c.x) - 2
        padded = torch.nn.functional.pad(t["x"].requires_grad_(), c.padding * rank)
        convolve = torch.conv2d if rank == 2 else torch.conv3d
        y = convolve(padded, t["w"], None, c.stride, 0, c.dilation, c.x[1] // c.w[1])
        for step in c.epilogue:
            y = y + t[step] if step in t else y.relu()
        exact = (torch.autograd.grad(y, t["x"], t["y"])[0] if c.backward else y).detach().numpy()
        return np.linalg.norm(self.run(config) - exact) / np.linalg.norm(exact)


@pytest.mark.parametrize("variant", [{}, {"backward": True}, {"epilogue": FUSED.epilogue}], ids=str)
@pytest.mark.parametrize(
    "convolution",
    [
        Convolution(),
        Convolution(x=(2, 6, 40, 41), w=(4, 3, 3, 2), dilation=2),
        Convolution(w=(8, 1, 3, 3), stride=2, padding=(0, 1)),
        Convolution(x=(2, 4, 5, 6, 7), w=(6, 2, 3, 2, 1), stride=2),
        Convolution(data_type="HALF"),
    ],
    ids=["plain", "grouped", "depthwise", "3d", "f16"],
)
def test_convolutions_match_pytorch(simulated_cuda, convolution, variant):
    problem = Problem(simulated_cuda, replace(convolution, **variant))
    config, _ = problem.engines("FALLBACK")[0]
    assert problem.error(config) < (1e-3 if convolution.data_type == "HALF" else 1e-6)


def test_engines_behave_as_their_notes_say(simulated_cuda, simulator):
    problem = Problem(simulated_cuda, FUSED)
    coarse = {"DOWN_CONVERT_INPUTS", "REDUCED_PRECISION_REDUCTION"}
    engines = problem.engines("A") + problem.engines("FALLBACK")
    assert len(engines) > 5
    for config, notes in engines:
        before = simulator.counters()
        error = problem.error(config)
        compiled = (simulator.counters() - before).programs_compiled
        assert compiled == ("RUNTIME_COMPILATION" in notes)
        assert (error > 1e-5) == bool(notes & {"TENSOR_CORE", "WINOGRAD_TILE_6x6", *coarse})
        assert (error > 1e-3) == bool(notes & coarse)
        repeats = np.array_equal(problem.run(config), problem.run(config))
        assert repeats == ("NONDETERMINISTIC" not in notes)


def test_a_residual_needs_the_strides_of_the_result(simulated_cuda):
    offered = Problem(simulated_cuda, replace(FUSED, y_pitch=32)).engines("A")
    assert [notes & {"RUNTIME_COMPILATION"} for _, notes in offered] == [{"RUNTIME_COMPILATION"}]


def test_no_engine_on_request(simulated_cuda, simulator):
    problem = Problem(simulated_cuda, FUSED)
    with simulator.no_algorithms():
        assert problem.engines("A") == problem.engines("FALLBACK") == []


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"alignment": 2}, "no multiple"),
        ({"padding": (0, -1)}, "at least 0"),
        ({"w": (16, 3, 3, 3)}, "do not fit together"),
    ],
)
def test_bad_graphs(simulated_cuda, simulator, change, reason):
    with simulator.expect_violation(reason), pytest.raises(CudnnError):
        Problem(simulated_cuda, replace(FUSED, **change))


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda device: device.pop("bias"), "lacks tensor"),
        (lambda device: device.update(x=offset(device["x"], 4)), "not aligned to 16"),
        (lambda device: device.update(x=offset(device["x"], 16)), "bytes at offset 16"),
        (lambda device: device.update(residual=device["y"]), "overlaps the output"),
    ],
)
def test_bad_variant_packs(simulated_cuda, simulator, spoil, reason):
    problem = Problem(simulated_cuda, FUSED)
    spoil(problem.device)
    with simulator.expect_violation(reason), pytest.raises(CudnnError):
        problem.run(problem.engines("FALLBACK")[0][0])
