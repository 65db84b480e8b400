"""The commands `register` and `unregister`."""

from collections.abc import Iterator
from typing import Any

from openvino_nvidia._plugins_xml import PluginsXml
from openvino_nvidia._registration import DEVICE, choose_library


def run(wanted: bool, force: bool = False) -> dict[str, Any]:
    xml = PluginsXml()
    library = choose_library(xml, force) if wanted else None
    changed = library != xml.library(DEVICE)
    if changed:
        if library:
            xml.set_library(DEVICE, library)
        else:
            xml.remove(DEVICE)
        xml.save()
    file = str(PluginsXml().path)
    return {"ok": True, "changed": changed, "file": file, "library": library and str(library)}


def show(report: dict[str, Any]) -> Iterator[str]:
    yield f"NVIDIA is {report['library'] or 'not registered'}."
    yield f"{'Wrote' if report['changed'] else 'No change to'} {report['file']}."
