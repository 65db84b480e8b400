"""scikit-build-core, with the build requirements of the chosen OpenVINO and CUDA."""

import sys
from pathlib import Path
from typing import Any

from scikit_build_core import build
from scikit_build_core.build import *  # noqa: F403

import requirements

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


def _chosen() -> list[str]:
    project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))
    return requirements.for_building(project["tool"]["dynamic-metadata"][0])


def get_requires_for_build_wheel(config_settings: Any = None) -> list[str]:  # type: ignore[no-redef]
    return build.get_requires_for_build_wheel(config_settings) + _chosen()


def get_requires_for_build_editable(config_settings: Any = None) -> list[str]:  # type: ignore[no-redef]
    return build.get_requires_for_build_editable(config_settings) + _chosen()
