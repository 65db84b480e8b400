"""Calls the functions of nvidia_plugin/src/plugin/tools/command.cpp."""

import ctypes
import os
from collections import defaultdict
from typing import Any

from openvino_nvidia._tool import Failure, message_of

_Receiver = ctypes.CFUNCTYPE(None, ctypes.POINTER(ctypes.c_char_p), ctypes.c_size_t)


def ask(function: str, *arguments: object) -> defaultdict[str, list[list[str]]]:
    """Returns the answer's records by kind. An argument is a number, a string or a list of them."""
    from openvino_nvidia._library import own_library

    records: defaultdict[str, list[list[str]]] = defaultdict(list)

    def receive(fields: Any, count: int) -> None:
        kind, *rest = (field.decode(errors="replace") for field in fields[:count])
        records[kind].append(rest)

    call = getattr(ctypes.CDLL(str(own_library())), f"openvino_nvidia_{function}")
    call.restype = None
    call(_Receiver(receive), *map(_to_c, arguments))
    if records["error"]:
        raise Failure(message_of(records["error"][0][0]))
    return records


def _to_c(argument: object) -> object:
    if isinstance(argument, list):
        return (ctypes.c_char_p * (len(argument) + 1))(*map(os.fsencode, argument), None)
    return os.fsencode(argument) if isinstance(argument, str) else argument
