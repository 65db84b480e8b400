"""Profiles each family of operations on the simulator, to find those that waste the GPU.

It counts blocks and bytes, and times nothing. Run it under tests/simulator/run.
"""

import argparse
import ctypes
import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import openvino as ov
import openvino.opset16 as ops

import openvino_nvidia  # noqa: F401
from failing import simulator
from survey_cases import CASES, MID_SIZED, Case

SECTOR, WARP = 32, 32


@dataclass(frozen=True)
class Cost:
    launches: int
    # Of the launch that moves the most.
    blocks: int
    # The sectors that the launches touch, each once, over the bytes that they must move.
    traffic: float
    # The sectors that warps ask for, over the bytes that their lanes want.
    waste: float
    # The bytes that a lane moves at once, on average.
    access: float


def model_of(case: Case, dynamic: bool) -> ov.Model:
    axes = case.dynamic if dynamic else ()
    inputs = [
        ops.parameter([-1 if axis in axes else n for axis, n in enumerate(shape)], np.float32)
        for shape in case.shapes
    ]
    results = case.build(*inputs)
    ports = results if isinstance(results, list) else [results]
    return ov.Model([ops.result(port) for port in ports], inputs)


def inputs_of(case: Case) -> list[Any]:
    generator = np.random.default_rng(0)
    return [generator.standard_normal(shape, np.float32) for shape in case.shapes]


def measure(core: ov.Core, case: Case, dynamic: bool) -> tuple[Cost, list[Any]]:
    """Returns what one inference costs, and its results."""
    # Without graphs, a static model does not run while it compiles.
    compiled = core.compile_model(
        model_of(case, dynamic), "NVIDIA", {"NVIDIA_USE_CUDA_GRAPH": False}
    )
    inputs = inputs_of(case)
    stand_ins = simulator()
    stand_ins.simulator_take_profiles.restype = ctypes.c_char_p
    stand_ins.simulator_switch(b"PROFILE", True)
    try:
        results = list(compiled(inputs).to_tuple())
    finally:
        stand_ins.simulator_switch(b"PROFILE", False)
    launches = [json.loads(line) for line in stand_ins.simulator_take_profiles().splitlines()]

    def total(count: str) -> int:
        return sum(launch[count] for launch in launches)

    useful = case.passes * sum(x.nbytes for x in inputs) + sum(y.nbytes for y in results)
    cost = Cost(
        len(launches),
        max(launches, key=lambda launch: launch["least_bytes"])["blocks"],
        total("least_bytes") / useful,
        total("sectors") * SECTOR / total("requested_bytes"),
        total("requested_bytes") / total("requests") / WARP,
    )
    return cost, results


def main() -> None:
    cases = CASES | MID_SIZED
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"some of: {'; '.join(cases)}")
    core = ov.Core()
    print("| operation | shapes | launches | blocks | traffic | waste | access |")
    print("| --- " * 7 + "|")
    for name in parser.parse_args().names or cases:
        for dynamic in (False, True) if cases[name].dynamic else (False,):
            cost, _ = measure(core, cases[name], dynamic)
            shapes = "dynamic" if dynamic else "static"
            print(
                f"| {name} | {shapes} | {cost.launches} | {cost.blocks} "
                f"| {cost.traffic:.2f} | {cost.waste:.2f} | {cost.access:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
