"""Reaches the `Core` objects of this process, for which plugins.xml is not enough."""

import ctypes
import gc
import os
from collections.abc import Iterator

from openvino import Core

_construct_core = Core.__init__


def existing_cores() -> list[Core]:
    """Returns every live Core. OpenVINO keeps no list, but each instance refers to its class."""
    referrers = gc.get_referrers(*_with_subclasses(Core))
    return [referrer for referrer in referrers if issubclass(type(referrer), Core)]


def set_default_xml(text: bytes) -> None:
    """Makes each later `Core()` read `text` in place of plugins.xml."""
    # A file in memory, since a read-only container may have no temporary folder either. Python
    # builds made for an old glibc lack os.memfd_create.
    descriptor = ctypes.CDLL(None).memfd_create(b"plugins.xml", 0)
    os.set_inheritable(descriptor, False)
    os.write(descriptor, text)

    def construct(self: Core, xml_config_file: str = "") -> None:
        _construct_core(self, xml_config_file or f"/proc/self/fd/{descriptor}")

    Core.__init__ = construct


def _with_subclasses(base: type[object]) -> Iterator[type]:
    yield base
    for subclass in base.__subclasses__():
        yield from _with_subclasses(subclass)
