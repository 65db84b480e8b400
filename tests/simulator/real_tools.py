"""Checks the graphs of a recording with NVIDIA's own cuDNN, which needs no GPU to plan them."""

import argparse
import json
import sys
from pathlib import Path

from . import real_cudnn


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="what SIMULATOR_RECORD named")
    folder = parser.parse_args().folder
    if not folder.is_dir():
        parser.error(f"{folder} is not a folder")
    paths = sorted(folder.glob("graphs/*.json"))
    reasons = {path: real_cudnn.check(json.loads(path.read_text())) for path in paths}
    problems = [f"{path}: {reason}" for path, reason in reasons.items() if reason]
    print(*problems, f"{len(paths)} graphs, {len(problems)} problems", sep="\n\n")
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())
