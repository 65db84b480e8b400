"""Registration, on real processes in a private copy of the installed packages."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import openvino as ov
import pytest

from openvino_nvidia import properties
from openvino_nvidia._library import OPENVINO_RELEASE, own_library
from support.sites import Site, write_xml

CHECKOUT = Path(__file__).parents[2]
IMPORT_AND_CHECK = "import openvino_nvidia; assert has_device(ov.Core())"


def fingerprint(path):
    return path.read_bytes(), path.stat().st_ino, path.stat().st_mtime_ns


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path / "site")


@pytest.mark.parametrize(
    "statement",
    [
        "import openvino_nvidia",
        "from openvino_nvidia import install",
        "from openvino_nvidia import force_install",
    ],
)
def test_import_registers_for_this_process_and_others(site, statement):
    site.run("assert not has_device(ov.Core())")
    site.run(f"{statement}; assert has_device(ov.Core())")
    assert site.entries() == [("NVIDIA", str(site.library))]
    site.run("assert has_device(ov.Core())")


def test_second_import_writes_nothing(site):
    site.run("import openvino_nvidia")
    before = fingerprint(site.xml)
    site.run("from openvino_nvidia import force_install, install; install(); force_install()")
    assert fingerprint(site.xml) == before


@pytest.mark.parametrize("location", ["{libs}/libanother.so", "./libanother.so", "another"])
def test_working_entry_of_someone_else_is_kept(site, location):
    site.another_plugin()
    write_xml(site.shared_xml, ("NVIDIA", location.format(libs=site.libs)))
    before = fingerprint(site.shared_xml)
    site.run("from openvino_nvidia import install; install(); assert has_device(ov.Core())")
    assert fingerprint(site.shared_xml) == before
    assert not site.xml.exists()


def test_force_install_overwrites_on_import_and_when_called(site):
    write_xml(site.xml, ("NVIDIA", site.another_plugin()))
    theirs = site.xml.read_bytes()
    site.run("from openvino_nvidia import force_install")
    assert site.entries() == [("NVIDIA", str(site.library))]
    site.run(
        "from openvino_nvidia import force_install\n"
        f"with open({str(site.xml)!r}, 'wb') as file: file.write({theirs!r})\n"
        "force_install()"
    )
    assert site.entries() == [("NVIDIA", str(site.library))]


def test_looking_at_the_package_forces_nothing(site):
    write_xml(site.xml, ("NVIDIA", site.another_plugin()))
    before = fingerprint(site.xml)
    shown = site.run(
        "from openvino_nvidia import *\n"
        "import inspect, openvino_nvidia\n"
        "inspect.getmembers(openvino_nvidia); help(openvino_nvidia)"
    )
    assert "force_install" in shown
    assert fingerprint(site.xml) == before


@pytest.mark.parametrize("stale", ["gone", "not a library", "not a plugin"])
def test_stale_entry_is_replaced(site, stale):
    library = site.libs / "libstale.so"
    if stale == "not a library":
        library.write_text("text")
    if stale == "not a plugin":
        library.symlink_to(next(site.libs.glob("libtbb.so*")))
    write_xml(site.xml, ("NVIDIA", library), ("NVIDIA", library))
    site.run(IMPORT_AND_CHECK)
    assert site.entries() == [("NVIDIA", str(site.library))]


def test_entries_of_the_hidden_file_are_carried_over(site):
    site.another_plugin()
    write_xml(site.shared_xml, ("FIRST", "another"), ("SECOND", "./libanother.so"))
    before = fingerprint(site.shared_xml)
    site.run("import openvino_nvidia")
    site.run("assert all(has_device(ov.Core(), name) for name in ['FIRST', 'SECOND', 'NVIDIA'])")
    assert fingerprint(site.shared_xml) == before


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_comments_settings_and_permissions_survive(site, encoding):
    text = f"""<!-- above -->
<ie><plugins>
  <!-- déjà vu -->
  <plugin name="OTHER" location="{site.another_plugin()}">
    <properties><property key="PERF_COUNT" value="YES"/></properties>
  </plugin>
</plugins></ie>
"""
    site.xml.parent.mkdir()
    site.xml.write_text(text, encoding, newline="\r\n")
    site.xml.chmod(0o664)
    site.run(IMPORT_AND_CHECK + "; assert has_device(ov.Core(), 'OTHER')")
    for kept in ["<!-- above -->", "<!-- déjà vu -->", 'key="PERF_COUNT" value="YES"']:
        assert kept in site.xml.read_text("utf-8")
    assert site.xml.stat().st_mode & 0o777 == 0o664


def test_path_with_spaces_accents_and_xml_characters(tmp_path):
    site = Site(tmp_path / 'Zoé\'s <R&D> "env"')
    site.run("import openvino_nvidia")
    site.run("assert has_device(ov.Core())")
    assert site.entries() == [("NVIDIA", str(site.library))]


def test_many_imports_at_once(site):
    other = ("OTHER", str(site.another_plugin()))
    write_xml(site.xml, other)
    # Each process rewrites the file while the others read it.
    code = """
from openvino_nvidia._plugins_xml import PluginsXml
for _ in range(20):
    PluginsXml().save()
    assert has_device(ov.Core())
"""
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(site.run, [code] * 8))
    assert site.entries() == [other, ("NVIDIA", str(site.library))]
    assert list(site.xml.parent.iterdir()) == [site.xml]


@pytest.mark.parametrize("which", ["xml", "shared_xml"])
@pytest.mark.parametrize("text", ["", "<ie><plugins>", "<html/>"])
def test_malformed_file_is_named_and_left_alone(site, which, text):
    path = getattr(site, which)
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    error = site.run("from openvino_nvidia import force_install", fails=True)
    assert str(path) in error
    assert path.read_text() == text
    assert list(site.libs.rglob("plugins.xml")) == [path]


def test_uninstalling_us_breaks_nothing(site):
    site.run("import openvino_nvidia")
    shutil.rmtree(site.package)
    assert site.run("print('CPU' in ov.Core().available_devices)") == "True\n"
    site.run(
        "x = ov.opset13.parameter([1], ov.Type.f32)\n"
        "ov.Core().compile_model(ov.Model([ov.opset13.relu(x)], [x]), 'AUTO')"
    )


def test_another_release_does_not_read_our_entry(site):
    site.run("import openvino_nvidia")
    site.xml.parent.rename(site.libs / "openvino-2025.0.0")
    site.run("assert not has_device(ov.Core())")


def test_another_release_is_named_with_the_remedy(site):
    (site.package / "openvino-release.txt").write_text("2025.0.0\n")
    error = site.run("import openvino_nvidia", fails=True)
    assert OPENVINO_RELEASE in error
    assert "pip install openvino==2025.0.0" in error
    assert not site.xml.exists()


def test_read_only_environment_works_in_the_process(site):
    site.make_read_only()
    site.run(f"early = ov.Core(); {IMPORT_AND_CHECK}; assert has_device(early)")
    assert not site.xml.exists()


def test_read_only_environment_with_a_stale_entry(site):
    write_xml(site.xml, ("OTHER", site.another_plugin()), ("NVIDIA", site.libs / "libgone.so"))
    site.make_read_only()
    before = fingerprint(site.xml)
    site.run(IMPORT_AND_CHECK + "; assert has_device(ov.Core(), 'OTHER')")
    assert fingerprint(site.xml) == before


@pytest.mark.parametrize("handler", ["SIG_IGN", "SIG_DFL"], ids=["full disk", "killed"])
def test_a_write_that_is_cut_short_leaves_the_file_as_it_was(site, handler):
    write_xml(site.xml, ("OTHER", site.another_plugin()))
    before = fingerprint(site.xml)
    site.run(
        "import os, resource, signal, sys\n"
        "if child := os.fork():\n"
        "    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])\n"
        f"    sys.exit(status != (0 if signal.{handler} else -signal.SIGXFSZ))\n"
        "sys.dont_write_bytecode = True\n"
        f"signal.signal(signal.SIGXFSZ, signal.{handler})\n"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (40, 40))\n"
        "import openvino_nvidia"
    )
    assert fingerprint(site.xml) == before
    site.run(IMPORT_AND_CHECK)
    assert [name for name, _ in site.entries()] == ["OTHER", "NVIDIA"]


def test_cores_made_before_the_import_get_the_device(site):
    site.run(
        "class Mine(ov.Core): pass\n"
        "cores = [ov.Core(), Mine()]\n"
        "import openvino_nvidia\n"
        "assert all(map(has_device, cores))"
    )


def test_core_that_holds_a_stale_entry_is_warned_about(site):
    write_xml(site.xml, ("NVIDIA", site.libs / "libgone.so"))
    code = "import warnings; warnings.simplefilter('error'); c = ov.Core(); import openvino_nvidia"
    error = site.run(code, fails=True)
    assert "libgone.so" in error
    assert "Create a new Core" in error


def test_register_is_idempotent(site):
    own = site.folder / "own.xml"
    write_xml(own)
    site.run(
        "from openvino_nvidia import register\n"
        f"core = ov.Core({str(own)!r})\n"
        "assert not has_device(core)\n"
        "register(core); register(core); register(ov.Core())\n"
        "assert has_device(core)"
    )


def test_import_from_the_root_of_the_checkout(site):
    shown = site.run(IMPORT_AND_CHECK + "; print(openvino_nvidia.__file__)", cwd=CHECKOUT)
    assert Path(shown.strip()) == CHECKOUT / "openvino_nvidia" / "__init__.py"
    assert site.entries() == [("NVIDIA", str(site.library))]


def test_import_without_the_library_says_how_to_build_it(site):
    site.library.unlink()
    hide_others = (
        f"import sys; sys.path = [p for p in sys.path if p != {str(own_library().parents[1])!r}]"
    )
    assert "pip install ." in site.run(f"{hide_others}; import openvino_nvidia", fails=True)


@pytest.mark.parametrize("registered", [False, True])
def test_import_is_light_and_loads_neither_plugin_nor_driver(site, registered):
    if registered:
        site.run("import openvino_nvidia")
    shown = site.run(
        "import os, sys\n"
        "core, files, modules = ov.Core(), mapped_files(), len(sys.modules)\n"
        "import openvino_nvidia\n"
        "print(len(sys.modules) - modules, *map(os.path.basename, mapped_files() - files))"
    )
    modules, *files = shown.split()
    assert int(modules) <= 30
    assert [name for name in files if name.startswith(("libcu", "libnv", "libopenvino"))] == []


@pytest.mark.parametrize(
    ("name", "key"),
    [
        (properties.use_cuda_graph, "NVIDIA_USE_CUDA_GRAPH"),
        (properties.operation_benchmark, "NVIDIA_OPERATION_BENCHMARK"),
    ],
)
@pytest.mark.parametrize("value", [False, True])
def test_typed_property_reaches_the_device(name, key, value):
    assert name == name() == key
    core = ov.Core()
    core.set_property("NVIDIA", name(value))
    assert core.get_property("NVIDIA", name) is value
    with pytest.raises(TypeError, match=key):
        name("yes")


def test_read_only_property_takes_no_value():
    name = properties.number_of_cuda_graphs
    assert name == name() == "NVIDIA_NUMBER_OF_CUDA_GRAPHS"
    with pytest.raises(TypeError):
        name(1)
