"""Libraries and header constants from the NVIDIA wheels of this environment."""

import ctypes
import functools
import importlib.util
import re
from pathlib import Path

HEADERS = (
    "cu13/include/cuda.h",
    "cu13/include/nvrtc.h",
    "cu13/include/library_types.h",
    "cu13/include/cublas_api.h",
    "cu13/include/cublasLt.h",
    "cudnn/include/cudnn_graph.h",
)


def find(pattern: str) -> Path:
    """Return the file that matches `pattern` under the `nvidia` package."""
    package = importlib.util.find_spec("nvidia")
    for folder in (package and package.submodule_search_locations) or ():
        for path in Path(folder).glob(pattern):
            return path
    raise FileNotFoundError(f"no installed wheel holds nvidia/{pattern}: pip install '.[test]'")


def load(pattern: str) -> ctypes.CDLL:
    """Open one of NVIDIA's own libraries. A full path is never redirected to a stand-in."""
    return ctypes.CDLL(str(find(pattern)))


@functools.cache
def constants() -> dict[str, int]:
    """Return the enumerators of NVIDIA's headers by name."""
    values: dict[str, int] = {}
    for header in HEADERS:
        text = find(header).read_text(errors="replace")
        text = re.sub(r"(?s:/\*.*?\*/)|//.*|^\s*#.*", "", text, flags=re.MULTILINE)
        for body in re.findall(r"\benum\b[\w\s]*\{(.*?)\}", text, flags=re.DOTALL):
            value = -1
            for name, spelled in re.findall(r"(\w+)[^=,]*(?:=([^,]*))?", body):
                value = _evaluate(spelled, values) if spelled else value + 1
                values[name] = value
    return values


def _evaluate(expression: str, known: dict[str, int]) -> int:
    """Evaluate the forms that enumerators take: literals and names, with `<<` and `|`."""
    result = 0
    for term in re.sub(r"[\s()]", "", expression).split("|"):
        base, _, shift = term.partition("<<")
        number = re.match(r"-?(0x[0-9a-fA-F]+|\d+)", base)
        result |= (int(number[0], 0) if number else known.get(base, 0)) << int(shift or 0)
    return result
