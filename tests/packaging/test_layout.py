"""The layout that docs/architecture.md describes."""

import re
from collections import Counter

from support.builds import CHECKOUT

SOURCE = CHECKOUT / "nvidia_plugin" / "src"


def test_a_folder_includes_only_those_below_it_in_the_architecture_page():
    page = (CHECKOUT / "docs" / "architecture.md").read_text()
    order = re.findall(r"^\| `(\w+)/` \|", page, re.MULTILINE)
    assert sorted(order) == sorted(folder.name for folder in SOURCE.iterdir())
    for position, folder in enumerate(order):
        # Kernels are compiled on their own, and name each other from their own folder.
        own = [path.name for path in (SOURCE / folder).iterdir()]
        allowed = own if folder == "kernels" else order[position:]
        for path in (SOURCE / folder).rglob("*.*"):
            included = re.findall(r'#include "([^"/]+)/', path.read_text())
            assert set(included) <= set(allowed), path


def test_no_folder_has_more_than_30_files():
    sources = [
        path
        for top in ["benchmarks", "docs", "nvidia_plugin", "openvino_nvidia", "tests"]
        for path in (CHECKOUT / top).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    ]
    folder, files = Counter(path.parent for path in sources).most_common(1)[0]
    assert files <= 30, folder


def test_no_test_is_imported_and_benchmarks_import_nothing_of_the_tests():
    def imports(top):
        pattern = re.compile(r"^\s*(?:from|import) ([\w.]+)", re.MULTILINE)
        paths = (CHECKOUT / top).rglob("*.py")
        return {name for path in paths for name in pattern.findall(path.read_text())}

    assert [name for name in imports("tests") if re.search(r"\btest_", name)] == []
    of_tests = {path.name for path in (CHECKOUT / "tests").iterdir()}
    assert {name.partition(".")[0] for name in imports("benchmarks")} & of_tests == set()
