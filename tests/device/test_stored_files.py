"""Writes that fail or are cut short, forged exports, and folders that code must not come from."""

import os
import re

import numpy as np
import pytest

from support import compile_on_gpu
from support.device import assert_computes, leaving_nothing, network, run_script, used_by
from support.exports import compile_cached, exported, from_stream, from_tensor, join, split


@pytest.mark.parametrize("killed", [False, True], ids=["full disk", "killed"])
def test_a_write_that_is_cut_short_does_not_harm_the_cache(tmp_path, killed):
    script = """
        import resource, signal
        from support.exports import compile_cached

        if child := os.fork():
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            sys.exit(status != (-signal.SIGXFSZ if sys.argv[2] == "True" else 0))

        def limit_writes(text):
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
            return text

        if sys.argv[2] == "True":
            signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        # The callback runs when the kernels are compiled and the entry is about to be written.
        config = {"CACHE_ENCRYPTION_CALLBACKS": [limit_writes, str]}
        assert_computes(compile_cached(sys.argv[1], config))
    """
    run_script(script, tmp_path, str(killed))
    assert [blob.stat().st_size for blob in tmp_path.iterdir()] == [1000] * killed
    for warm in (False, True):
        compiled = compile_cached(tmp_path)
        assert compiled.get_property("LOADED_FROM_CACHE") == warm
        assert_computes(compiled)


def test_a_read_only_cache_is_read_and_left_alone(tmp_path):
    script = """
        from support.exports import compile_cached

        # Root ignores permissions until it gives up its capabilities.
        if os.geteuid() == 0:
            import ctypes
            header, capabilities = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
            assert ctypes.CDLL(None).capset(header, capabilities) == 0
        for config, stored in (({}, True), (STRICT, False)):
            compiled = compile_cached(sys.argv[1], config)
            assert compiled.get_property("LOADED_FROM_CACHE") == stored
            assert_computes(compiled)
    """
    compile_cached(tmp_path)
    before = {blob: blob.read_bytes() for blob in tmp_path.iterdir()}
    tmp_path.chmod(0o555)
    run_script(script, tmp_path)
    assert {blob: blob.read_bytes() for blob in tmp_path.iterdir()} == before


def test_kernels_in_a_cache_that_anyone_can_write_are_compiled_again(meter, tmp_path):
    compile_cached(tmp_path)
    for mode, compiles in ((0o755, False), (0o1777, True)):
        tmp_path.chmod(mode)
        used = used_by(meter, lambda: assert_computes(compile_cached(tmp_path)))
        assert used.programs_compiled > 0 if compiles else used.programs_compiled == 0


@pytest.mark.parametrize("where", ["working directory", "any user can write"])
def test_no_library_is_loaded_from_an_unsafe_folder(tmp_path, where):
    script = """
        with pytest.raises(RuntimeError, match=f"Refusing to load libcuda.so.1.*{sys.argv[1]}"):
            compile_on_gpu(network())
        os.remove("libcuda.so.1")
        del os.environ["SIMULATOR_MISSING"]
        assert_computes(compile_on_gpu(network()))
    """
    (tmp_path / "libcuda.so.1").touch()
    tmp_path.chmod(0o700 if where == "working directory" else 0o777)
    entry = "" if where == "working directory" else str(tmp_path)
    paths = f"{entry}:{os.environ.get('LD_LIBRARY_PATH') or '/usr/lib'}"
    # The stand-in would otherwise count as a copy that the process has loaded.
    run_script(script, where, cwd=tmp_path, LD_LIBRARY_PATH=paths, SIMULATOR_MISSING="libcuda.so.1")


def mutated(text, generator):
    """Replaces a number or a word, or cuts, drops or repeats a stretch."""
    start, end = sorted(generator.integers(len(text) + 1, size=2))
    if generator.random() < 0.3:
        return text[:start] + [b"", text[end:], text[start:end] + text[start:]][start % 3]
    words = list(re.finditer(rb"-?\d+|$" if start % 2 else rb"\w+", text))
    word, other = (words[k] for k in generator.integers(len(words), size=2))
    values = [
        b"",
        b"0",
        b"-1",
        b"3",
        b"%d" % 2**31,
        b"%d" % (2**63 - 1),
        b"9" * 30,
        "é".encode(),
        other[0],
    ]
    return text[: word.start()] + values[end % len(values)] + text[word.end() :]


def test_a_forged_export_opens_or_is_refused_and_leaks_nothing(meter):
    """With right checksums, so that the readers behind them are reached."""
    sections = split(exported(compile_on_gpu(network(-1))))
    generator = np.random.default_rng(int(os.environ.get("FUZZ_SEED", "0")))
    # The machine code itself stays: only the driver reads that.
    *lines, images = sections["kernels"].split(b"\n", 3)
    parts = sections | {"kernels": b"\n".join(lines[:2])}
    outcomes = set()
    with leaving_nothing(meter):
        for number in range(int(os.environ.get("FUZZ_ROUNDS", "150"))):
            name = ("xml", "settings", "xml", "kernels", "weights")[number % 5]
            forged = mutated(parts[name], generator)
            if name == "kernels":
                forged = b"\n".join([forged, lines[2], images])
            try:
                (from_stream, from_tensor)[number % 2](join(sections | {name: forged}))
                outcomes.add("opened")
            except RuntimeError as error:
                assert "Importing failed on NVIDIA" in str(error)
                outcomes.add("refused")
    assert outcomes == {"opened", "refused"}
