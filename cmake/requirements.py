"""Chooses the package's requirements from pyproject.toml, for one OpenVINO and one CUDA.

scikit-build-core calls the two `dynamic_` hooks with the table `tool.dynamic-metadata`.
"""

import os
import re
import sys
from collections.abc import Mapping
from typing import Any

Table = Mapping[str, Any]


def dynamic_metadata(table: Table, _project: Table) -> dict[str, Any]:
    cuda = _cuda(table)
    extras = {name: list(requirements) for name, requirements in table["extras"].items()}
    extras["test"] += cuda["cutensor"] + cuda["test"]
    return {
        "dependencies": [_openvino(table), *cuda["run"]],
        "optional-dependencies": {"cutensor": cuda["cutensor"], **extras},
    }


def dynamic_wheel(_table: Table) -> dict[str, bool]:
    return {"dependencies": True, "optional-dependencies": True}


def for_building(table: Table) -> list[str]:
    cuda = _cuda(table)
    return [_openvino(table), *cuda["run"], *cuda["cutensor"], *cuda["build"]]


def _openvino(table: Table) -> str:
    release = os.environ.get("OPENVINO_RELEASE") or table["openvino"]
    if not re.fullmatch(r"\d{4}\.\d+\.\d+", release):
        sys.exit(f"OPENVINO_RELEASE is {release!r}, not a release such as {table['openvino']}.")
    return f"openvino=={release}"


def _cuda(table: Table) -> Table:
    major = os.environ.get("CUDA_MAJOR") or "13"
    if major not in table["cuda"]:
        sys.exit(f"CUDA_MAJOR is {major!r}. It must be {' or '.join(table['cuda'])}.")
    cuda: Table = table["cuda"][major]
    return cuda
