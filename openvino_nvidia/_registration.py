"""Decides which library serves the NVIDIA device, and tells OpenVINO."""

import warnings
from pathlib import Path

from openvino import Core

from openvino_nvidia._cores import existing_cores, set_default_xml
from openvino_nvidia._library import is_plugin, own_library
from openvino_nvidia._plugins_xml import PluginsXml

_DEVICE = "NVIDIA"


def install() -> None:
    """Registers the NVIDIA device, unless a working one is registered, whoever made it."""
    _install(force=False)


def force_install() -> None:
    """Registers this package's plugin as the NVIDIA device, in place of any other."""
    _install(force=True)


def register(core: Core) -> None:
    """Gives `core` the NVIDIA device, unless it has a device of that name already."""
    _register(core, own_library())


def _install(force: bool) -> None:
    ours = own_library()
    xml = PluginsXml()
    registered = xml.library(_DEVICE)
    library = ours
    if registered and registered != ours and not force and is_plugin(registered):
        library = registered

    if library != registered:
        xml.set_library(_DEVICE, ours)
        try:
            xml.save()
        except OSError:
            set_default_xml(xml.to_bytes())

    accepted = [_register(core, library) for core in existing_cores()]
    if registered not in (None, library) and not all(accepted):
        warnings.warn(
            f"A Core that already exists keeps {registered} as its NVIDIA device, because "
            "OpenVINO cannot replace a Core's device. Create a new Core.",
            RuntimeWarning,
            stacklevel=3,
        )


def _register(core: Core, library: Path) -> bool:
    # A Core cannot be asked whether it knows a device without starting that device's plugin.
    try:
        core.register_plugin(str(library), _DEVICE)
    except RuntimeError as error:
        if "already registered" not in str(error):
            raise
        return False
    return True
