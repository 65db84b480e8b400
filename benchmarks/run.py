"""Times this plugin beside PyTorch on one GPU. docs/performance.md gives the method."""

import argparse
import gc
import itertools
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import openvino as ov
import torch

from ours import Ours, convert
from peers import MODES, Peer, reference_output
from report import OURS, OURS_TUNED, Report, Row
from timing import TOLERANCES, Contender, measure
from workloads import WORKLOADS, Array

RESULTS = Path(__file__).resolve().with_name("results.json")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--models", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    add("--batches", nargs="+", type=int, metavar="N", help="default: 1 and 64")
    add("--precisions", nargs="+", choices=TOLERANCES, default=list(TOLERANCES))
    add("--peers", nargs="*", choices=MODES, help="default: all")
    add("--output", type=Path, help=f"default: benchmarks/{RESULTS.name}, but none with --small")
    add("--small", action="store_true", help="check the benchmark itself, on tiny networks")
    options = parser.parse_args()

    options.batches = options.batches or ([1, 3] if options.small else [1, 64])
    if min(options.batches) < 1:
        parser.error("--batches must be 1 or more")
    if options.output and not options.output.parent.is_dir():
        parser.error(f"--output: the folder {options.output.parent} does not exist")
    if options.small and options.output and options.output.resolve() == RESULTS:
        parser.error(f"{RESULTS.name} is for full-size runs: give --small another --output")
    if not options.small:
        options.output = options.output or RESULTS
    return options


def run_row(
    row: Row,
    contenders: dict[str, Callable[[], Contender]],
    expected: Array,
    seconds: float,
    report: Report,
) -> None:
    for name, make in contenders.items():
        print(f"{row.model}, batch {row.batch}, {row.precision}, {name}: ", end="", flush=True)
        began = time.perf_counter()
        try:
            row.measured[name] = measure(make(), expected, row.precision, seconds)
            print(f"{report.cell(row.measured[name])}, after {time.perf_counter() - began:.0f} s")
        except Exception as error:  # One failure must not cost the other measurements.
            row.failures[name] = f"{type(error).__name__}: {error}"
            print(row.failures[name])
        gc.collect()
        torch.cuda.empty_cache()


def main() -> None:
    options = parse_arguments()
    core = ov.Core()
    try:
        report = Report(core.get_property("NVIDIA", "FULL_DEVICE_NAME"), options.small)
    except RuntimeError as error:
        sys.exit(f"The benchmark needs an NVIDIA GPU.\n{error}")
    if report.simulated and not options.small:
        sys.exit("This GPU is simulated, so its times would mean nothing. Only --small runs on it.")
    device = report.peer_device
    if device == "cpu" and not options.small:
        sys.exit(f"PyTorch {torch.__version__} cannot use the GPU. Install a CUDA 13 build of it.")
    if options.peers is None:
        options.peers = list(MODES) if device == "cuda" else ["torch-eager"]

    for name in options.models:
        print(f"{name}: converting", flush=True)
        workload = WORKLOADS[name](options.small)
        model = convert(workload)
        for batch, precision in itertools.product(options.batches, options.precisions):
            inputs = workload.make_inputs(batch)
            contenders: dict[str, Callable[[], Contender]] = {
                OURS: partial(Ours, core, model, inputs, precision, tuned=False),
                OURS_TUNED: partial(Ours, core, model, inputs, precision, tuned=True),
            }
            for mode in options.peers:
                contenders[mode] = partial(Peer, mode, workload.network, inputs, precision, device)
            expected = reference_output(workload.network, inputs, device)
            report.rows.append(Row(name, batch, precision))
            run_row(report.rows[-1], contenders, expected, 0 if options.small else 0.3, report)
            # Written as it goes, so that a run which is cut short keeps its rows.
            if options.output:
                report.write(options.output)

    print(f"\n{report.table([OURS, OURS_TUNED, *options.peers])}")
    if failures := sum(len(row.failures) for row in report.rows):
        sys.exit(f"{failures} measurements failed")


if __name__ == "__main__":
    main()
