"""Checks a recording with NVIDIA's own NVRTC and cuDNN. Neither needs a GPU."""

import argparse
import json
import os
import re
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import real_cudnn, real_nvrtc

OTHER_ARCHITECTURES = (75, 86, 120)
SAMPLE_SIZE = 16


def check_programs(paths: list[Path]) -> list[str]:
    programs = {path: json.loads(path.read_text()) for path in paths}
    jobs: list[tuple[Path, int | None]] = [(path, None) for path in paths]
    jobs += [(path, sm) for path in _sample(paths) for sm in OTHER_ARCHITECTURES]

    def check(job: tuple[Path, int | None]) -> str:
        path, architecture = job
        log = real_nvrtc.check(programs[path], architecture)
        # A client chooses tensor-core kernels by the card, and Turing has none of these.
        if not log or (architecture == 75 and _lacks_only_ampere(log)):
            return ""
        return f"{path}{f' for sm_{architecture}' if architecture else ''}:\n{log}"

    real_nvrtc.library()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(filter(None, pool.map(check, jobs)))


def check_graphs(paths: list[Path]) -> list[str]:
    reasons = {path: real_cudnn.check(json.loads(path.read_text())) for path in paths}
    return [f"{path}: {reason}" for path, reason in reasons.items() if reason]


def _sample(paths: list[Path]) -> Iterable[Path]:
    """Choose evenly from the smallest to the largest, so that both kinds are in the sample."""
    largest_first = sorted(paths, key=lambda path: -path.stat().st_size)
    return largest_first[:: len(paths) // SAMPLE_SIZE + 1]


def _lacks_only_ampere(log: str) -> bool:
    errors = re.findall(r"\berror\s*:.*", log)
    return bool(errors) and all(re.search("ptx_mma|ptx_f32_to_tf32", error) for error in errors)


CHECKS = {"programs": check_programs, "graphs": check_graphs}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="what SIMULATOR_RECORD named")
    parser.add_argument("--only", choices=CHECKS)
    arguments = parser.parse_args()
    if not arguments.folder.is_dir():
        parser.error(f"{arguments.folder} is not a folder")
    failed = False
    for kind in [arguments.only] if arguments.only else CHECKS:
        paths = sorted((arguments.folder / kind).glob("*.json"))
        problems = CHECKS[kind](paths)
        print(*problems, f"{len(paths)} {kind}, {len(problems)} problems", sep="\n\n")
        failed |= bool(problems)
    return failed


if __name__ == "__main__":
    sys.exit(main())
