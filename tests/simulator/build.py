"""Builds the stand-ins into the user's cache folder, once for each version of their source."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SOURCE = Path(__file__).resolve().parent
BLAS = "scipy_openblas32/lib/libscipy_openblas.so"
# A file that the build needs, and the wheel to fetch where no environment has it.
NEEDS = {
    "nvidia/cu13/include/cuda.h": "nvidia-cuda-runtime~=13.0.96",
    "nvidia/cu13/include/crt/host_defines.h": "nvidia-cuda-crt~=13.0.88",
    "nvidia/cu13/include/nv/target": "nvidia-cuda-cccl~=13.0.85",
    "nvidia/cu13/include/nvrtc.h": "nvidia-cuda-nvrtc~=13.0.88",
    "nvidia/cu13/include/cublasLt.h": "nvidia-cublas~=13.1",
    "nvidia/cudnn/include/cudnn_graph.h": "nvidia-cudnn-cu13~=9.19",
    "cutensor/include/cutensor.h": "cutensor-cu13~=2.3",
    BLAS: "scipy-openblas32~=0.3.28",
}
NVRTC = "nvidia/cu13/lib/libnvrtc.so.13"
NVRTC_OF_CUDA_12 = "nvidia/cuda_nvrtc/lib/libnvrtc.so.12"
FLAGS = ["-std=c++17", "-fPIC", "-Wall", "-Wextra"]
# Only these do enough arithmetic to repay the time that optimizing takes. A GPU's `mul` and `add`
# are two roundings, and its results do not depend on errno or on traps.
HOT_FOLDERS = {"instructions", "numerics", "ptx"}
HOT_FLAGS = ["-O2", "-ftree-vectorize", "-mavx2", "-mfma", "-ffp-contract=off", "-fno-math-errno"]
HOT_FLAGS += ["-fno-trapping-math"]


class BuildError(RuntimeError):
    """The stand-ins could not be built."""


def build(pythons: Sequence[str]) -> Path:
    """Return the folder of the built stand-ins. Headers come from the environments of `pythons`."""
    cache = _cache_folder()
    compiler = shutil.which("g++")
    if compiler is None:
        raise BuildError("the simulator needs g++")
    if any(separator in str(cache) for separator in " :"):
        raise BuildError(f"LD_PRELOAD cannot name {cache}: set XDG_CACHE_HOME to another folder")
    folder = cache / _source_hash(compiler)
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / "lock").open("w") as lock:
        if not folder.exists():
            fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            print(f"Building the CUDA simulator in {folder}", file=sys.stderr)
            with tempfile.TemporaryDirectory(dir=cache) as scratch:
                _compile(compiler, _find_needs(pythons), Path(scratch), cache).rename(folder)
    return folder


def find_nvrtc(pythons: Sequence[str]) -> Path:
    """Return the real NVRTC of the first environment that has one, for either CUDA."""
    for site in _sites(pythons):
        for file in (NVRTC, NVRTC_OF_CUDA_12):
            if (site / file).exists():
                return site / file
    return _site_with(NVRTC, NEEDS["nvidia/cu13/include/nvrtc.h"], [], pythons) / NVRTC


def fetch_nvrtc(package: str, version: str) -> Path:
    """Return the library of exactly that release, whatever the environment has."""
    site = _cache_folder() / "wheels" / f"{package}-{version}"
    if not site.exists():
        _fetch([sys.executable], f"{package}=={version}", site)
    return site / (NVRTC_OF_CUDA_12 if package.endswith("cu12") else NVRTC)


def _cache_folder() -> Path:
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return caches.resolve() / "openvino-nvidia-simulator"


def _source_hash(compiler: str) -> str:
    suffixes = {".cpp", ".h", ".map"}
    files = sorted(path for path in SOURCE.rglob("*") if path.suffix in suffixes)
    contents = [compiler.encode(), *(path.read_bytes() for path in [Path(__file__), *files])]
    return hashlib.sha256(b"\0".join(contents)).hexdigest()[:16]


def _run(*command: str | Path) -> str:
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if result.returncode:
        raise BuildError(f"this failed: {' '.join(map(str, command))}\n{result.stdout}")
    return result.stdout


def _sites(pythons: Sequence[str]) -> Iterator[Path]:
    show_path = "import sys; print(*filter(None, sys.path), sep='\\n')"
    for python in pythons:
        yield from map(Path, _run(python, "-c", show_path).splitlines())


def _site_with(file: str, requirement: str, sites: list[Path], pythons: Sequence[str]) -> Path:
    fetched = _cache_folder() / "wheels" / requirement.partition("~")[0]
    site = next((site for site in [*sites, fetched] if (site / file).exists()), None)
    if site is None:
        _fetch(pythons, requirement, fetched)
    return site or fetched


def _find_needs(pythons: Sequence[str]) -> dict[str, Path]:
    """Map each needed file to the site-packages folder that has it."""
    sites = list(_sites(pythons))
    return {file: _site_with(file, wheel, sites, pythons) for file, wheel in NEEDS.items()}


def _fetch(pythons: Sequence[str], requirement: str, target: Path) -> None:
    print(f"Fetching {requirement} into {target}", file=sys.stderr)
    for python in pythons:
        install = [python, "-m", "pip", "install", "--quiet", "--no-deps", "--upgrade"]
        command = [*install, "--disable-pip-version-check", "--target", str(target), requirement]
        if subprocess.run(command, stdout=sys.stderr, check=False).returncode == 0:
            return
    raise BuildError(f"pip could not fetch {requirement}: install it into the environment")


def _compile(compiler: str, needs: dict[str, Path], scratch: Path, cache: Path) -> Path:
    output = scratch / "output"
    output.mkdir()
    # A copy, because the build outlives the environment that it was made in.
    blas = cache / "blas"
    if not blas.exists():
        shutil.copytree((needs[BLAS] / BLAS).parent, scratch / "blas")
        (scratch / "blas").rename(blas)

    flags = [*FLAGS, f"-I{SOURCE}"]
    for site in dict.fromkeys(needs.values()):
        for package in ("nvidia/cu13", "nvidia/cudnn", "cutensor", "scipy_openblas32"):
            flags += ["-isystem", str(site / package / "include")]

    def compile_one(source: Path) -> Path:
        target = scratch / f"{source.parent.name}_{source.stem}.o"
        level = HOT_FLAGS if source.parent.name in HOT_FOLDERS else ["-O0"]
        _run(compiler, *flags, *level, "-fno-semantic-interposition", "-c", source, "-o", target)
        return target

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        objects = list(pool.map(compile_one, sorted(SOURCE.glob("*/*.cpp"))))
    link = [f"-Wl,--version-script={SOURCE / 'exports.map'}", "-Wl,-Bsymbolic,-z,nodelete,-z,defs"]
    link += [f"-L{blas}", "-Wl,-rpath,$ORIGIN/../blas", "-lscipy_openblas", "-pthread", "-ldl"]
    _run(compiler, "-shared", *objects, *link, "-o", output / "libstand_ins.so")
    # -O2 makes the tail call that the interposer depends on.
    interposer = [str(SOURCE / "interposer.cpp"), "-Wl,--as-needed", "-ldl"]
    _run(compiler, *FLAGS, "-O2", "-shared", *interposer, "-o", output / "libinterposer.so")
    return output
