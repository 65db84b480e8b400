"""Prints docs/cuda_opset.md, from the table in the installed plugin."""

import ctypes
from collections import defaultdict

from openvino_nvidia._library import own_library

COMMAND = "python tests/support/opset_page.py > docs/cuda_opset.md"
# These are no operations to the plugin, and have no rows.
TERMINALS = {"Constant", "Parameter", "Result"}

PAGE = """\
# Supported operations

The device runs {running} of OpenVINO's {total} operations. A version is the opset that introduced
it, and those with none come only from the front ends for ONNX and GGUF. `query_model` reads the
same table, and `compile_model` refuses any other operation by name. `HETERO:NVIDIA,CPU` runs those
on the CPU.

Tensors may have any element type but `string`, `u3` and `u6`.
[Quantization](quantization.md) covers the types of 8 bits and fewer.

| operation | versions | limits |
| --- | --- | --- |
{supported}

## Absent

| operation | versions |
| --- | --- |
{absent}

This page is generated: `{command}`
"""


def page():
    table = ctypes.CDLL(str(own_library())).openvino_nvidia_operations
    table.restype = ctypes.c_char_p
    supported, absent, limits = defaultdict(list), defaultdict(list), defaultdict(dict)
    for line in table().decode().splitlines():
        name, opset, *row = line.split("\t")
        if name not in TERMINALS:
            (supported if row else absent)[name].append(int(opset.removeprefix("opset")))
            limits[name] |= dict.fromkeys(filter(None, row))

    def start(name, versions):
        return f"| {name} | {', '.join(str(n or 'none') for n in sorted(versions[name]))} |"

    return PAGE.format(
        running=len(supported),
        total=len(supported | absent),
        supported="\n".join(
            " ".join([start(name, supported), *limits[name], "|"]) for name in sorted(supported)
        ),
        absent="\n".join(start(name, absent) for name in sorted(absent)),
        command=COMMAND,
    )


if __name__ == "__main__":
    print(page(), end="")
