"""scikit-build-core, building against the OpenVINO release that the project depends on."""

import re
from pathlib import Path
from typing import Any

from scikit_build_core import build
from scikit_build_core.build import *  # noqa: F403

_OPENVINO = re.findall(r'"(openvino==[\d.]+)"', Path("pyproject.toml").read_text("utf-8"))


def get_requires_for_build_wheel(config_settings: Any = None) -> list[str]:  # type: ignore[no-redef]
    return build.get_requires_for_build_wheel(config_settings) + _OPENVINO


def get_requires_for_build_editable(config_settings: Any = None) -> list[str]:  # type: ignore[no-redef]
    return build.get_requires_for_build_editable(config_settings) + _OPENVINO
