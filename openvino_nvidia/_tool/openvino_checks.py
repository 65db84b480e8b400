"""The doctor's checks of OpenVINO, the registration and the plugin's library."""

import ctypes
import importlib.metadata
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from openvino_nvidia._tool import Failure, NotCheckable
from openvino_nvidia._tool.plugin import ask


def openvino() -> Iterator[str]:
    try:
        import openvino as ov
    except Exception as error:
        remedy = "Install openvino-nvidia again with pip, which brings its OpenVINO."
        if others := _copies_on_library_path():
            remedy = f"Remove the second copy, {others[0].parent}, from LD_LIBRARY_PATH."
        raise Failure(f"OpenVINO cannot be imported: {error}", remedy) from error
    from openvino_nvidia._library import OPENVINO_RELEASE, own_library

    package = Path(ov.__file__).parent
    yield f"release {OPENVINO_RELEASE}, in {package}"
    own = {path.resolve() for path in package.glob("libs/libopenvino.so*")}
    loaded = re.findall(r"/.*/libopenvino\.so[.\d]*$", Path("/proc/self/maps").read_text(), re.M)
    if foreign := sorted(set(map(Path, loaded)) - own):
        raise Failure(
            f"A second copy of OpenVINO is loaded: {foreign[0]}.",
            "Remove it from LD_LIBRARY_PATH and LD_PRELOAD, and do not source setupvars.sh.",
        )
    for other in _copies_on_library_path():
        if other.resolve() not in own:
            yield f"warning: other programs may load the second copy {other}"
    for hidden in list(importlib.metadata.distributions(name="openvino"))[1:]:
        yield f"warning: a second copy, {hidden.version}, is in {hidden.locate_file('')}"
    own_library()

    front_ends = sorted(ov.frontend.FrontEndManager().get_available_front_ends())
    yield f"front ends: {', '.join(front_ends)}"
    # Deployments often strip these two to save space.
    if stripped := sorted({"tf", "tflite"} - set(front_ends)):
        yield f"warning: models cannot be read by the missing front ends {', '.join(stripped)}"
    if missing := sorted({"onnx", "pytorch"} - set(front_ends)):
        problem = f"These front ends do not load: {', '.join(missing)}."
        raise Failure(problem, f"Run `pip install --force-reinstall openvino=={OPENVINO_RELEASE}`.")


def _copies_on_library_path() -> list[Path]:
    folders = filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep))
    return [path for folder in folders for path in sorted(Path(folder).glob("libopenvino.so*"))]


def _own_library() -> Path:
    try:
        from openvino_nvidia._library import own_library

        return own_library()
    except Exception as error:
        raise NotCheckable from error


def registration() -> Iterator[str]:
    own = _own_library()
    from openvino_nvidia._plugins_xml import PluginsXml
    from openvino_nvidia._registration import DEVICE

    xml = PluginsXml()
    library = xml.library(DEVICE)
    if library is None:
        raise Failure("NVIDIA is not registered.", "Run `openvino-nvidia register`.")
    yield f"{xml.path} names {library}"
    if not library.exists():
        raise Failure("That library does not exist.", "Run `openvino-nvidia register`.")
    if not library.samefile(own):
        raise Failure(
            f"That is not this package's plugin, {own}.",
            "Run `openvino-nvidia register --force`.",
        )


def plugin() -> Iterator[str]:
    library = _own_library()
    try:
        ctypes.CDLL(str(library))
    except OSError as error:
        raise Failure(
            f"The plugin does not load: {error}",
            f"Install any library that is named there, or build the plugin for this system: run "
            f"`{sys.executable} -m pip install --force-reinstall --no-deps .` in the checkout.",
        ) from error
    version, cuda = ask("build")["build"][0]
    yield f"version {version}, for CUDA {cuda}"
    prebuilt = sorted(path.stem for path in library.parent.glob("kernels/*.cubin"))
    yield f"prebuilt kernels: {', '.join(prebuilt) or 'none'}"
