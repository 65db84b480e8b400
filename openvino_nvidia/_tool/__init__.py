"""The `openvino-nvidia` command. It imports OpenVINO late, to report an import that fails."""

import os
import sys


class Failure(Exception):
    """Something that the user has to mend, and how, unless the message says so itself."""

    def __init__(self, problem: str, remedy: str = "") -> None:
        super().__init__(f"{problem}\n{remedy}".strip())


class NotCheckable(Exception):
    """A failure that another of the doctor's layers reports is in the way."""


def is_running() -> bool:
    """Tells whether the package is being imported only to start this command."""
    if sys.argv[:1] == ["-m"]:
        # Python has not yet put the module's path there.
        return sys.orig_argv[-len(sys.argv)].removeprefix("-m") == "openvino_nvidia"
    return [os.path.basename(word) for word in sys.argv[:1]] == ["openvino-nvidia"]


def message_of(error: object) -> str:
    """Returns an error's text without the source positions that OpenVINO puts in it."""
    lines = str(error).splitlines()
    kept = [line for line in lines if not line.startswith(("Exception from ", "Check '"))]
    return "\n".join(filter(None, kept)) or str(error).strip()
