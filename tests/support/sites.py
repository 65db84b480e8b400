"""A private copy of the installed packages, which a test may break."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree
from xml.sax.saxutils import quoteattr

import openvino as ov

import openvino_nvidia
from openvino_nvidia._library import OPENVINO_RELEASE, own_library
from simulator.control import python_path

# get_versions loads the plugin, and needs no GPU.
PRELUDE = """
import openvino as ov

def has_device(core, name="NVIDIA"):
    try:
        return name in core.get_versions(name)
    except RuntimeError:
        return False

def mapped_files():
    with open("/proc/self/maps", encoding="utf-8") as maps:
        return {line[line.index("/"):-1] for line in maps if "/" in line}
"""


class Site:
    """A site-packages folder with OpenVINO and our package, and no plugins.xml."""

    def __init__(self, folder):
        self.folder = folder
        self.package = folder / "openvino_nvidia"
        self.library = self.package / own_library().name
        self.libs = folder / "openvino" / "libs"
        self.xml = self.libs / f"openvino-{OPENVINO_RELEASE}" / "plugins.xml"
        self.shared_xml = self.libs / "plugins.xml"
        self.launcher = []
        shutil.copytree(
            Path(ov.__file__).parent,
            folder / "openvino",
            copy_function=os.symlink,
            ignore=shutil.ignore_patterns("plugins.xml", "openvino-20*", "include"),
        )
        # The plugin looks for NVIDIA's wheels beside its own package.
        for name in ["nvidia", "cutensor"]:
            if wheels := importlib.util.find_spec(name):
                (folder / name).symlink_to(next(iter(wheels.submodule_search_locations)))
        shutil.copytree(own_library().parent, self.package)
        shutil.copytree(Path(openvino_nvidia.__file__).parent, self.package, dirs_exist_ok=True)

    def python(self, *arguments, cwd=None, **variables):
        return subprocess.run(
            [*self.launcher, sys.executable, *arguments],
            cwd=cwd or self.folder.parent,
            env={**os.environ, "PYTHONPATH": python_path(self.folder), "CI": "true", **variables},
            capture_output=True,
            text=True,
        )

    def run(self, code, *, fails=False, cwd=None):
        """Runs `code` in a new process. Returns its output, or its error where it must fail."""
        result = self.python("-c", PRELUDE + code, cwd=cwd)
        assert result.returncode == (1 if fails else 0), result.stderr
        return result.stderr.splitlines()[-1] if fails else result.stdout

    def entries(self):
        plugins = ElementTree.parse(self.xml).iter("plugin")
        return [(plugin.get("name"), plugin.get("location")) for plugin in plugins]

    def another_plugin(self):
        return Path(shutil.copy(self.library, self.libs / "libanother.so"))

    def make_read_only(self):
        self.libs.chmod(0o555)
        if self.xml.exists():
            self.xml.parent.chmod(0o555)
        if os.geteuid() == 0:  # Root ignores permissions unless it gives this up.
            self.launcher = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]


def write_xml(path, *entries):
    plugins = "".join(
        f"<plugin name={quoteattr(name)} location={quoteattr(str(location))}/>"
        for name, location in entries
    )
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"<ie><plugins>{plugins}</plugins></ie>", "utf-8")
