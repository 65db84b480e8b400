"""Runs OpenVINO models on NVIDIA GPUs.

Importing this package registers the device "NVIDIA", unless a working one is registered already.
`from openvino_nvidia import force_install` registers this package's plugin in any case.
"""

import pkgutil
from typing import TYPE_CHECKING

from openvino_nvidia import _tool

if TYPE_CHECKING:
    from openvino_nvidia._registration import force_install as force_install
else:

    def __getattr__(name: str) -> object:
        # The name is in neither __all__ nor dir(), so `import *` and help() overwrite nothing.
        if name != "force_install":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        _registration.force_install()
        return _registration.force_install


__all__ = ["install", "properties", "register"]

# In a checkout the source folder hides the installed one, which alone holds the built library.
__path__ = pkgutil.extend_path(__path__, __name__)

# The command reports and changes the registration itself, and must start where this would fail.
if not _tool.is_running():
    from openvino_nvidia import _registration, properties
    from openvino_nvidia._registration import install, register

    install()
