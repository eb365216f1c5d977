"""A small world of packages, shaped like PyTorch's: `brain` requires NVIDIA's wheels, `ears` it."""

import random
import sys
from pathlib import Path

from . import build, distribution

TAG = f"manylinux_2_17_{build.CPU}"
BALLAST = 1 << 20  # Makes each of NVIDIA's wheels large, so that a download shows.
LIB = "nvidia/cu13/lib"
RUNTIME, CUBLAS = "nvidia-cuda-runtime", "nvidia-cublas"
VERSIONS = {RUNTIME: "13.0.96", CUBLAS: "13.1.0.3"}

_BRAIN = b"""
import ctypes, os
answer = ctypes.CDLL(os.path.dirname(__file__) + "/libbrain.so").answer
"""
_TOOLKIT = f"""Provides-Extra: cudart
Requires-Dist: {RUNTIME}=={VERSIONS[RUNTIME]}.*; extra == 'cudart'
Provides-Extra: cublas
Requires-Dist: {CUBLAS}=={VERSIONS[CUBLAS]}.*; extra == 'cublas'
Provides-Extra: nvcc
Requires-Dist: nvidia-cuda-nvcc==13.0.88.*; extra == 'nvcc'
"""


def large(soname):
    """A fake's bytes, with ballast after them."""
    library = build.shared_library("int nothing;\n", soname)
    return library.read_bytes() + random.Random(soname).randbytes(BALLAST)


def runtime():
    """Its answer, 7, tells it from a drop-in, whose answer is 100."""
    return build.versioned("libcudart.so.13", "int cudaDeviceSynchronize(void) { return 7; }")


def brain_library(run_path=f"$ORIGIN/../{LIB}"):
    source = (
        "int cudaDeviceSynchronize(void);\nint answer(void) { return cudaDeviceSynchronize(); }"
    )
    return build.shared_library(source, "libbrain.so", runtime(), f"-Wl,-rpath,{run_path}")


def wheels():
    """The folder that has them all."""

    def make(folder):
        def add(name, version, files, metadata=""):
            distribution.make_wheel(folder, name, files, TAG, metadata, version)

        cudart = runtime().read_bytes() + random.Random(0).randbytes(BALLAST)
        files = {f"{LIB}/libcudart.so.13": cudart, "nvidia/cu13/include/cuda_runtime.h": b"header"}
        add(RUNTIME, VERSIONS[RUNTIME], files)
        names = ("libcublas.so.13", "libcublasLt.so.13", "libnvblas.so.13")
        add(CUBLAS, VERSIONS[CUBLAS], {f"{LIB}/{name}": large(name) for name in names})
        add("nvidia-cuda-nvcc", "13.0.88", {"nvidia/cu13/bin/nvcc": b"compiler"})
        distribution.make_wheel(folder, "nvidia-nccl-cu13", {}, "any", version="2.28.9")
        add("cuda-toolkit", "13.0.1", {}, _TOOLKIT)
        files = {"brain/__init__.py": _BRAIN, "brain/libbrain.so": brain_library()}
        needs = "Requires-Dist: cuda-toolkit[cudart,cublas]==13.0.1; platform_system == 'Linux'\n"
        add("brain", "1.0", files, needs + "Requires-Dist: nvidia-nccl-cu13; os_name == 'nt'\n")
        add("ears", "1.0", {"ears.py": b""}, "Requires-Dist: brain\n")
        add("pebble", "1.0", {"pebble.py": b""})

    return build.made_once(("ecosystem", Path(__file__).read_text()), make)


def wheel(name):
    return next(wheels().glob(f"{name.replace('-', '_')}-*.whl"))


def answer(machine, python, **env):
    """What the runtime says to `brain`, and what was written to stderr."""
    done = machine.run(python, "-B", "-c", "import brain; print(brain.answer())", **env)
    return int(done.stdout), done.stderr


class User:
    """Someone with a shell, an activated environment and an index."""

    def __init__(self, machine, index):
        self.machine = machine
        self.python = distribution.environment(machine.home / ".venv")
        self.site = next(machine.home.glob(".venv/lib/*/site-packages"))
        self.env = index.settings(machine.home / "uv-cache") | build.PACKAGE
        self.env |= {"VIRTUAL_ENV": machine.home / ".venv", "PIP_PYTHON": self.python}

    def shell(self, line, check=True):
        return build.run("bash", "-ec", line, env=self.env, cwd=self.machine.home, check=check)

    def cudashim(self, *arguments, check=True):
        command = [sys.executable, "-m", "cudashim", *arguments]
        return build.run(*command, env=self.env, cwd=self.machine.home, check=check)

    def answer(self, **env):
        return answer(self.machine, self.python, **env)[0]
