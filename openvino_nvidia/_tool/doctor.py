"""The command `doctor`: checks the layers in order, and stops at the first that fails."""

import multiprocessing
import os
import textwrap
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from typing import Any

from openvino_nvidia._tool import Failure, cuda_checks, inference_checks, message_of
from openvino_nvidia._tool import openvino_checks as checks

# Each check yields what it finds, and raises if its layer is broken.
_LAYERS: dict[str, Callable[[], Iterator[str]]] = {
    "OpenVINO": checks.openvino,
    "registration": checks.registration,
    "plugin": checks.plugin,
    "driver": cuda_checks.driver,
    "libraries": cuda_checks.libraries,
    "GPUs": cuda_checks.gpus,
    "kernel": inference_checks.kernel,
    "matmul": inference_checks.matmul,
    "convolution": inference_checks.convolution,
}
_CRASH_REMEDY = (
    "Two builds of one library are the usual cause. Try with LD_LIBRARY_PATH, LD_PRELOAD and "
    "PYTHONPATH unset, and then in a new environment."
)


def run() -> dict[str, Any]:
    layers: dict[str, dict[str, Any]] = {
        name: {"name": name, "status": "not checked", "found": []} for name in _LAYERS
    }
    # In a child, so that a library which crashes is reported like any other failure.
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_check_layers, args=(sender,))
    child.start()
    sender.close()
    try:
        while True:
            layer = receiver.recv()
            layers[layer["name"]] = layer
    except EOFError:
        child.join()
    for layer in layers.values():
        if layer["status"] == "started":
            problem = f"The check crashed, with exit code {child.exitcode}.\n{_CRASH_REMEDY}"
            layer.update(status="failed", problem=problem)
    ok = all(layer["status"] == "ok" for layer in layers.values())
    return {"ok": ok, "layers": list(layers.values())}


def _check_layers(sender: Connection) -> None:
    # What libraries print must not get into the JSON.
    os.dup2(2, 1)
    for name, check in _LAYERS.items():
        layer: dict[str, Any] = {"name": name, "status": "started", "found": []}
        sender.send(layer)
        try:
            for finding in check():
                layer["found"].append(finding)
                sender.send(layer)
        except Exception as error:
            kind = "" if isinstance(error, Failure | ImportError) else f"{type(error).__name__}: "
            sender.send({**layer, "status": "failed", "problem": kind + message_of(error)})
            return
        sender.send({**layer, "status": "ok"})


def show(report: dict[str, Any]) -> Iterator[str]:
    for layer in report["layers"]:
        yield f"{layer['name']}: {layer['status']}"
        yield from (textwrap.indent(finding, "  ") for finding in layer["found"])
        if "problem" in layer:
            yield f"\n{layer['problem']}"
            return
