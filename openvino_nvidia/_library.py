"""Finds the plugin's shared library, and judges whether a library can serve."""

import ctypes
import sys
from pathlib import Path

import openvino

OPENVINO_RELEASE: str = openvino.get_version().partition("-")[0]
_NAME = "libopenvino_nvidia_gpu_plugin.so"


def own_library() -> Path:
    """Returns this package's plugin, which must be built for the OpenVINO in use."""
    candidates = [Path(folder, _NAME).absolute() for folder in sys.modules[__package__].__path__]
    library = next((path for path in candidates if path.is_file()), None)
    if library is None:
        raise ImportError(
            f"The NVIDIA plugin is not built: {candidates[0]} is missing. "
            "Run `pip install .` in the openvino-nvidia checkout."
        )
    built_for = library.with_name("openvino-release.txt").read_text("ascii").strip()
    if built_for != OPENVINO_RELEASE:
        raise ImportError(
            f"The NVIDIA plugin was built for OpenVINO {built_for}, but this is OpenVINO "
            f"{OPENVINO_RELEASE}. Run `pip install openvino=={built_for}`."
        )
    return library


def is_plugin(library: Path) -> bool:
    """Tells whether OpenVINO could load `library`, without starting the plugin in it."""
    try:
        return hasattr(ctypes.CDLL(str(library)), "create_plugin_engine")
    except OSError:
        return False
