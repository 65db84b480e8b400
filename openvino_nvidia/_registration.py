"""Decides which library serves the NVIDIA device, and tells OpenVINO."""

import warnings
from pathlib import Path

from openvino import Core

from openvino_nvidia._cores import existing_cores, set_default_xml
from openvino_nvidia._library import is_plugin, own_library
from openvino_nvidia._plugins_xml import PluginsXml

DEVICE = "NVIDIA"


def install() -> None:
    """Registers the NVIDIA device, unless a working one is registered, whoever made it."""
    _install(force=False)


def force_install() -> None:
    """Registers this package's plugin as the NVIDIA device, in place of any other."""
    _install(force=True)


def register(core: Core) -> None:
    """Gives `core` the NVIDIA device, unless it has a device of that name already."""
    _register(core, own_library())


def choose_library(xml: PluginsXml, force: bool) -> Path:
    """Returns the library that should serve the device."""
    ours, registered = own_library(), xml.library(DEVICE)
    if registered and registered != ours and not force and is_plugin(registered):
        return registered
    return ours


def _install(force: bool) -> None:
    xml = PluginsXml()
    registered, library = xml.library(DEVICE), choose_library(xml, force)
    if library != registered:
        xml.set_library(DEVICE, library)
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
        core.register_plugin(str(library), DEVICE)
    except RuntimeError as error:
        if "already registered" not in str(error):
            raise
        return False
    return True
