"""cuDNN's backend API through ctypes, for the real library and for its stand-in."""

import contextlib
import ctypes
from collections.abc import Iterator, Sequence
from typing import Any

from .wheels import constants

# A descriptor as the stand-in records it: {"type": number, "attributes": [[name, type, values]]},
# where a value is a number or another such tree.
Tree = dict[str, Any]

ELEMENT_TYPES: dict[str, Any] = {
    "HANDLE": ctypes.c_void_p,
    "VOID_PTR": ctypes.c_void_p,
    "BACKEND_DESCRIPTOR": ctypes.c_void_p,
    "BOOLEAN": ctypes.c_bool,
    "CHAR": ctypes.c_ubyte,
    "INT64": ctypes.c_int64,
    "FLOAT": ctypes.c_float,
    "DOUBLE": ctypes.c_double,
}
MAX_ENGINES = 64


class CudnnError(RuntimeError):
    """A call that cuDNN refused."""


def attribute(name: str, element_type: str, values: Sequence[Any]) -> list[Any]:
    """Spell one attribute of a tree by its names in the header, less their prefixes."""
    return [constants()[f"CUDNN_ATTR_{name}"], constants()[f"CUDNN_TYPE_{element_type}"], values]


def tree(kind: str, *attributes: list[Any]) -> Tree:
    return {"type": constants()[f"CUDNN_BACKEND_{kind}_DESCRIPTOR"], "attributes": attributes}


class Backend(contextlib.ExitStack):
    """Makes descriptors, and destroys them when the `with` block ends."""

    def __init__(self, library: ctypes.CDLL) -> None:
        super().__init__()
        self.library = library
        self._element_types = {
            constants()[f"CUDNN_TYPE_{name}"]: element for name, element in ELEMENT_TYPES.items()
        }

    def call(self, name: str, *arguments: Any) -> None:
        if status := getattr(self.library, name)(*arguments):
            reason = ctypes.create_string_buffer(1024)
            self.library.cudnnGetLastErrorString(reason, ctypes.c_size_t(len(reason)))
            raise CudnnError(f"{name} returned {status}: {reason.value.decode()}")

    def create(self, kind: int) -> ctypes.c_void_p:
        descriptor = ctypes.c_void_p()
        self.call("cudnnBackendCreateDescriptor", kind, ctypes.byref(descriptor))
        self.callback(self.library.cudnnBackendDestroyDescriptor, descriptor)
        return descriptor

    def build(self, description: Tree) -> ctypes.c_void_p:
        """Create, fill and finalize a descriptor and those below it."""
        descriptor = self.create(description["type"])
        for name, element_type, values in description["attributes"]:
            elements = [self.build(value) if isinstance(value, dict) else value for value in values]
            array = (self._element_types.get(element_type, ctypes.c_int) * len(values))(*elements)
            count = ctypes.c_int64(len(values))
            self.call("cudnnBackendSetAttribute", descriptor, name, element_type, count, array)
        self.call("cudnnBackendFinalize", descriptor)
        return descriptor

    def get(self, descriptor: ctypes.c_void_p, name: str, element_type: str, out: Any) -> list[Any]:
        count = ctypes.c_int64()
        key = attribute(name, element_type, ())[:2]
        capacity = ctypes.c_int64(len(out))
        self.call("cudnnBackendGetAttribute", descriptor, *key, capacity, ctypes.byref(count), out)
        return list(out[: count.value])

    def engine_configs(
        self, graph: ctypes.c_void_p, mode: str, *extra: list[Any]
    ) -> Iterator[tuple[ctypes.c_void_p, set[str]]]:
        """Yield what the heuristics offer for `graph`, best first, each with its notes."""
        heuristics = self.build(
            tree(
                "ENGINEHEUR",
                attribute("ENGINEHEUR_OPERATION_GRAPH", "BACKEND_DESCRIPTOR", [graph]),
                attribute("ENGINEHEUR_MODE", "HEUR_MODE", [constants()[f"CUDNN_HEUR_MODE_{mode}"]]),
                *extra,
            )
        )
        for config in self._children(heuristics, "ENGINEHEUR_RESULTS", "ENGINECFG", MAX_ENGINES):
            (engine,) = self._children(config, "ENGINECFG_ENGINE", "ENGINE", 1)
            yield config, self._notes(engine, "NUMERICAL") | self._notes(engine, "BEHAVIOR")

    def _children(
        self, parent: ctypes.c_void_p, name: str, kind: str, limit: int
    ) -> list[ctypes.c_void_p]:
        empty = [self.create(tree(kind)["type"]) for _ in range(limit)]
        filled = self.get(parent, name, "BACKEND_DESCRIPTOR", (ctypes.c_void_p * limit)(*empty))
        return empty[: len(filled)]

    def _notes(self, engine: ctypes.c_void_p, kind: str) -> set[str]:
        prefix = f"CUDNN_{kind}_NOTE_"
        capacity = constants()[f"{prefix}TYPE_COUNT"]
        found = self.get(engine, f"ENGINE_{kind}_NOTE", f"{kind}_NOTE", (ctypes.c_int * capacity)())
        return {
            name.removeprefix(prefix)
            for name, value in constants().items()
            if name.startswith(prefix) and value in found
        }
