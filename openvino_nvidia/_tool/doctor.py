"""The command `doctor`: checks each layer that those below it let it check."""

import multiprocessing
import os
import textwrap
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from typing import Any

from openvino_nvidia._tool import Failure, NotCheckable, cuda_checks, inference_checks, message_of
from openvino_nvidia._tool import openvino_checks as checks

# Each check yields what it finds, and raises if its layer is broken. It needs the layers beside it.
_TO_RUN = ["registration", "libraries", "GPUs"]
_LAYERS: dict[str, tuple[Callable[[], Iterator[str]], list[str]]] = {
    "OpenVINO": (checks.openvino, []),
    "registration": (checks.registration, []),
    "plugin": (checks.plugin, []),
    "driver": (cuda_checks.driver, ["plugin"]),
    "libraries": (cuda_checks.libraries, ["plugin"]),
    "GPUs": (cuda_checks.gpus, ["driver"]),
    "kernel": (inference_checks.kernel, _TO_RUN),
    "matmul": (inference_checks.matmul, _TO_RUN),
    "own matmul": (inference_checks.own_matmul, _TO_RUN),
    "convolution": (inference_checks.convolution, _TO_RUN),
    "attention": (inference_checks.attention, _TO_RUN),
}
_CRASH_REMEDY = (
    "Two builds of one library are the usual cause. Try with LD_LIBRARY_PATH, LD_PRELOAD and "
    "PYTHONPATH unset, and then in a new environment."
)


def run() -> dict[str, Any]:
    layers: dict[str, dict[str, Any]] = {}
    for name, (_, needs) in _LAYERS.items():
        layers[name] = {"name": name, "status": "not checked", "found": []}
        if all(layers[need]["status"] == "ok" for need in needs):
            layers[name] = _check_in_child(layers[name])
    ok = all(layer["status"] == "ok" for layer in layers.values())
    return {"ok": ok, "layers": list(layers.values())}


def _check_in_child(layer: dict[str, Any]) -> dict[str, Any]:
    """A crash or a sticky CUDA error is then a failure like any other, and of this layer alone."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_check, args=(layer, sender))
    child.start()
    sender.close()
    try:
        while True:
            layer = receiver.recv()
    except EOFError:
        child.join()
    if layer["status"] == "started":
        problem = f"The check crashed, with exit code {child.exitcode}.\n{_CRASH_REMEDY}"
        layer.update(status="failed", problem=problem)
    return layer


def _check(layer: dict[str, Any], sender: Connection) -> None:
    # What libraries print must not get into the JSON.
    os.dup2(2, 1)
    sender.send(layer := {**layer, "status": "started"})
    try:
        for finding in _LAYERS[layer["name"]][0]():
            layer["found"].append(finding)
            sender.send(layer)
    except NotCheckable:
        sender.send({**layer, "status": "not checked"})
    except Exception as error:
        kind = "" if isinstance(error, Failure | ImportError) else f"{type(error).__name__}: "
        sender.send({**layer, "status": "failed", "problem": kind + message_of(error)})
    else:
        sender.send({**layer, "status": "ok"})


def show(report: dict[str, Any]) -> Iterator[str]:
    for layer in report["layers"]:
        yield f"{layer['name']}: {layer['status']}"
        yield from (textwrap.indent(finding, "  ") for finding in layer["found"])
        if "problem" in layer:
            yield f"\n{layer['problem']}\n"
