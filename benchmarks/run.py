"""Times this plugin beside its peers on one GPU. docs/performance.md gives the method."""

import argparse
import contextlib
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import openvino as ov

import openvino_nvidia  # noqa: F401
import plan
from costs import COSTS, Costs
from report import Report, Row, is_simulated
from timing import TOLERANCES
from worker import JobFailed, Worker

RESULTS = Path(__file__).resolve().with_name("results.json")
GPU_BYTES_FOR_A_WORKER = 5 * 2**30

Groups = list[tuple[Worker, list[plan.Case]]]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--models", nargs="*", choices=plan.MODELS, default=plan.MODELS)
    add("--batches", nargs="+", type=int, metavar="N", help="default: 1 and a large one")
    add("--precisions", nargs="+", choices=TOLERANCES, help="default: both")
    add("--peers", nargs="*", choices=plan.TORCH_MODES + plan.ONNX_PEERS, help="default: all here")
    add("--costs", nargs="*", choices=COSTS, default=COSTS)
    add("--jobs", type=int, metavar="N", help="how many processes prepare their cases at once")
    add("--output", type=Path, help=f"default: benchmarks/{RESULTS.name}, but none with --small")
    add("--small", action="store_true", help="check the benchmark itself, on tiny networks")
    options = parser.parse_args()

    if min(options.batches or [1]) < 1 or (options.jobs is not None and options.jobs < 1):
        parser.error("--batches and --jobs must be 1 or more")
    if options.output and not options.output.parent.is_dir():
        parser.error(f"--output: the folder {options.output.parent} does not exist")
    if options.output and options.output.suffix != ".json":
        parser.error("--output must end in .json")
    if options.small and options.output and options.output.resolve() == RESULTS:
        parser.error(f"{RESULTS.name} is for full-size runs: give --small another --output")
    if options.small:
        options.batches = options.batches or [2]
        options.precisions = options.precisions or ["f16"]
    else:
        options.precisions = options.precisions or list(TOLERANCES)
        options.output = options.output or RESULTS
    return options


class Run:
    def __init__(self, options: argparse.Namespace, gpu: str, worker: Worker) -> None:
        self._options, self._worker, self._began = options, worker, time.monotonic()
        torch, usable, gpu_bytes = worker.call("jobs.survey", is_simulated(gpu))
        if not usable and not options.small:
            sys.exit(f"PyTorch {torch} cannot use the GPU. Install a CUDA 13 build of it.")
        self._peers = usable or ["torch-eager"] if options.peers is None else options.peers
        self._setting = (options.small, "cuda" if usable else "cpu")
        fitting = min(len(os.sched_getaffinity(0)), gpu_bytes // GPU_BYTES_FOR_A_WORKER)
        self._jobs = options.jobs or max(fitting, 1)
        self.report = Report(gpu, torch, *self._setting)

    def races(self) -> None:
        options = self._options
        work = [
            list(plan.cases(model, precision, options.batches))
            for model in options.models
            for precision in options.precisions
        ]
        # Tiny networks need no new process each.
        if options.small and not options.jobs:
            return self._wave([(self._worker, [case for cases in work for case in cases])])
        for first in range(0, len(work), self._jobs):
            with contextlib.ExitStack() as stack:
                wave = work[first : first + self._jobs]
                self._wave([(stack.enter_context(contextlib.closing(Worker())), c) for c in wave])

    def costs(self) -> None:
        for name, probe in Costs(self._worker, *self._setting).probes(self._options.costs):
            try:
                self.report.costs += probe()
                self._progress(f"{name}: done")
            except JobFailed as error:
                self.report.failed_costs[name] = str(error)
                self._progress(f"{name}: {error}")

    def _wave(self, groups: Groups) -> None:
        """Prepares side by side, which is mostly work for the host, and then times one by one."""
        self._prepare("build", groups, at_once=len(groups))
        if "torch-compile" in self._peers:
            self._prepare("choose_convolutions", groups, at_once=1)
            self._prepare("compile_ahead", groups, at_once=len(groups))
        for worker, cases in groups:
            for case in cases:
                self._race(worker, Row(case))
            if worker is not self._worker:
                worker.close()

    def _prepare(self, job: str, groups: Groups, at_once: int) -> None:
        def prepare(worker: Worker, cases: list[plan.Case]) -> None:
            raced = [case for case in cases if case.contenders(self._peers) != [plan.OURS]]
            try:
                worker.call(f"jobs.{job}", raced, *self._setting)
            except JobFailed as error:  # What is not prepared now is done when it is timed.
                self._progress(f"{job}: {error}")

        self._progress(f"preparing: {job.replace('_', ' ')}")
        with ThreadPoolExecutor(at_once) as pool:
            list(pool.map(lambda group: prepare(*group), groups))

    def _race(self, worker: Worker, row: Row) -> None:
        self.report.rows.append(row)
        for name in row.case.contenders(self._peers):
            try:
                arguments = (row.case, name, *self._setting)
                row.measured[name] = worker.call("jobs.time_contender", *arguments)
            except JobFailed as error:
                row.failures[name] = str(error)
            outcome = row.failures.get(name) or self.report.cell(row, name)
            self._progress(f"{row.case}, {name}: {outcome}")

    def _progress(self, message: str) -> None:
        print(f"{time.monotonic() - self._began:4.0f} s  {message}", flush=True)
        # Written as it goes, so that a run which is cut short keeps what it has.
        if self._options.output and (self.report.rows or self.report.costs):
            self.report.write(self._options.output)


def main() -> None:
    options = parse_arguments()
    try:
        gpu = ov.Core().get_property("NVIDIA", "FULL_DEVICE_NAME")
    except RuntimeError as error:
        sys.exit(f"The benchmark needs an NVIDIA GPU.\n{error}")
    if is_simulated(gpu) and not options.small:
        sys.exit("This GPU is simulated, so its times would mean nothing. Only --small runs on it.")

    with contextlib.closing(Worker()) as worker:
        try:
            run = Run(options, gpu, worker)
        except JobFailed as error:
            sys.exit(f"The benchmark cannot start. Is the extra `test` installed?\n{error}")
        run.races()
        run.costs()
        print(f"\n{run.report.markdown()}")
        if options.output and run.report.rows:
            try:
                worker.call("chart.draw", options.output)
            except JobFailed as error:
                print(f"There is no chart: {error}")
    failures = len(run.report.failed_costs) + sum(len(row.failures) for row in run.report.rows)
    if failures:
        sys.exit(f"{failures} measurements failed")


if __name__ == "__main__":
    main()
