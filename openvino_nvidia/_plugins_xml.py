"""Reads and writes plugins.xml, the list of devices that every new `Core` loads."""

import os
import shutil
import tempfile
from pathlib import Path
from xml.dom import minidom
from xml.parsers.expat import ExpatError

import openvino

from openvino_nvidia._library import OPENVINO_RELEASE

_LIBS = Path(openvino.__file__).absolute().with_name("libs")
# OpenVINO reads only the first of these that exists. We write the one that is named after the
# release, so that another release never loads a library that was not built for it.
_FOR_THIS_RELEASE = _LIBS / f"openvino-{OPENVINO_RELEASE}" / "plugins.xml"
_FOR_ANY_RELEASE = _LIBS / "plugins.xml"


class PluginsXml:
    """The entries that OpenVINO reads at present."""

    def __init__(self) -> None:
        self.path = _FOR_THIS_RELEASE if _FOR_THIS_RELEASE.exists() else _FOR_ANY_RELEASE
        try:
            text = self.path.read_bytes() if self.path.exists() else b"<ie/>"
            self._document = minidom.parseString(text)
            self._plugins = self._find_plugins()
        except (ExpatError, LookupError, OSError, ValueError) as error:
            raise ImportError(
                f"Cannot register the NVIDIA device, because {self.path} cannot be read: {error}. "
                "The file was left as it is: repair or delete it."
            ) from error

    def library(self, device: str) -> Path | None:
        """Returns the path that is registered for `device`, which need not exist."""
        return next(map(self._library_of, self._entries(device)), None)

    def set_library(self, device: str, library: Path) -> None:
        """Makes `library` the only one for `device`, and keeps the entry's own settings."""
        entry, *duplicates = self._entries(device) or [self._add(self._plugins, "plugin")]
        entry.setAttribute("name", device)
        entry.setAttribute("location", str(library))
        for duplicate in duplicates:
            self._plugins.removeChild(duplicate)

    def remove(self, device: str) -> None:
        for entry in self._entries(device):
            self._plugins.removeChild(entry)

    def to_bytes(self) -> bytes:
        """Returns the file's text, with paths that hold in whatever folder it is put."""
        for entry in self._plugins.getElementsByTagName("plugin"):
            if not Path(entry.getAttribute("location")).is_absolute():
                entry.setAttribute("location", str(self._library_of(entry)))
        return self._document.toxml("utf-8")

    def save(self) -> None:
        """Replaces the file in one step, so that other processes never see a part of it."""
        target = _FOR_THIS_RELEASE.resolve()
        target.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as folder:
            draft = Path(folder, target.name)
            with draft.open("wb") as file:
                file.write(self.to_bytes())
                file.flush()
                os.fsync(file.fileno())
            if self.path.exists():
                shutil.copymode(self.path, draft)
            draft.replace(target)

    def _find_plugins(self) -> minidom.Element:
        root = self._document.documentElement
        if root is None or root.tagName != "ie":
            raise ValueError("its root element is not <ie>")
        return (root.getElementsByTagName("plugins") or [self._add(root, "plugins")])[0]

    def _add(self, parent: minidom.Element, tag: str) -> minidom.Element:
        return parent.appendChild(self._document.createElement(tag))

    def _entries(self, device: str) -> list[minidom.Element]:
        entries = self._plugins.getElementsByTagName("plugin")
        return [entry for entry in entries if entry.getAttribute("name") == device]

    def _library_of(self, entry: minidom.Element) -> Path:
        location = entry.getAttribute("location")
        # OpenVINO takes a bare "name" to mean "libname.so".
        if "/" not in location and not location.endswith(".so"):
            location = f"lib{location}.so"
        return self.path.parent / location
