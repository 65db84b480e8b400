"""The command `inspect`: what the plugin makes of a model."""

import argparse
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from openvino_nvidia._tool import Failure, plugin

_SHAPE = r"([^\[\]]*)(\[[\d?.,\s-]*\]),?"
_SIZES = "blocks", "threads", "bytes"


def architecture(text: str) -> int:
    if not (match := re.fullmatch(r"(?:sm_)?(\d{2,3})", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not an architecture such as sm_90")
    return int(match[1])


def shapes(text: str) -> list[str]:
    """Returns names and shapes in turn."""
    if not re.fullmatch(f"(?:{_SHAPE})+", text):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not like [1,3,224,224] or ids[1,8],mask[1,8]"
        )
    return [part for pair in re.findall(_SHAPE, text) for part in pair]


def run(
    model: Path, arch: int, shapes: list[list[str]], precision: str | None, kernels: Path | None
) -> dict[str, Any]:
    if not model.exists():
        raise Failure(f"{model} does not exist.")
    given = [part for option in shapes for part in option]
    records = plugin.ask("inspect", str(model), given, precision or "dynamic", arch)

    def table(kind: str, *columns: str) -> list[dict[str, str]]:
        return [dict(zip(columns, fields, strict=True)) for fields in records[kind]]

    def total(kind: str) -> int | None:
        sizes = [size for (size,) in records[kind]]
        return sum(map(int, sizes)) if sizes and all(sizes) else None

    if kernels and records["kernel"]:
        files = [(f"{name}.cu", text) for name, text in records["kernel"]]
        # Each header is in a subfolder, and nvcc looks beside the file that includes.
        files += [(n, text.replace('#include "', '#include "../')) for n, text in records["header"]]
        for name, text in files:
            (kernels / name).parent.mkdir(parents=True, exist_ok=True)
            (kernels / name).write_text(text, "utf-8")
    inputs = table("input", "name", "type", "shape")
    columns = "name", "type", "implementation", "precision", "layers"
    steps = [
        {**step, **{size: int(step[size]) if step[size] else None for size in _SIZES}}
        for step in table("step", *columns, *_SIZES)
    ]
    return {
        "ok": not records["unsupported"],
        "architecture": f"sm_{arch}",
        "inputs": inputs,
        "unsupported": table("unsupported", "name", "type", "version", "reason"),
        "hetero_helps": bool(records["hetero"]),
        "deciding_inputs": [inputs[int(index)]["name"] for (index,) in records["decides"]],
        "steps": steps,
        "kernels": [name for name, _ in records["kernel"]],
        "weight_bytes": total("weights"),
        "activation_bytes": total("activations"),
    }


def show(report: dict[str, Any]) -> Iterator[str]:
    yield "Inputs:"
    yield from _aligned(report["inputs"], "name", "type", "shape")
    if report["unsupported"]:
        advice = ", which HETERO:NVIDIA,CPU runs on the CPU" if report["hetero_helps"] else ""
        yield f"Unsupported operations{advice}:"
        yield from _aligned(report["unsupported"], "type", "version", "name", "reason")
    elif report["deciding_inputs"]:
        names = ", ".join(report["deciding_inputs"])
        yield f"The steps depend on the rank, shape or values of these inputs: {names}."
    else:
        steps, kernels = report["steps"], report["kernels"]
        yield f"Steps on {report['architecture']}: {len(steps)}. Kernels: {len(kernels)}."
        columns = "type", "implementation", "precision", *_SIZES, "layers"
        rows = [{key: _cell(step[key]) for key in columns} for step in steps]
        yield from _aligned([{key: key for key in columns}, *rows], *columns)
        yield f"Weights: {_size(report['weight_bytes'])}"
        yield f"Activations, for each stream: {_size(report['activation_bytes'])}"


def _cell(value: str | int | None) -> str:
    return f"{value:,}" if isinstance(value, int) else value or "-"


def _size(size: int | None) -> str:
    if size is None:
        return "depends on shapes that are not fixed. --shape fixes those of the inputs."
    return f"{size / 2**20:,.1f} MiB" if size >= 2**20 else f"{size:,} bytes"


def _aligned(rows: list[dict[str, str]], *columns: str) -> Iterator[str]:
    widths = {column: max((len(row[column]) for row in rows), default=0) for column in columns}
    for row in rows:
        yield "".join(f"  {row[column]:{widths[column]}}" for column in columns).rstrip()
