"""Races between the end of the process and another thread."""

import os
import random
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from . import build, nvidia

RACES = ["first-call", "slow-plugin", "many-modules", "python", "python-import"]
CLEAN = "ends cleanly"
# As with every dlopen, a thread that is inside the library while it is destroyed may crash.
IN_WINDOW = "fails inside the library"

_CALLS = {
    "cudart": "int cudaDeviceSynchronize(); return cudaDeviceSynchronize();",
    "cublas": "int cublasCreate_v2(void**); void* handle; return cublasCreate_v2(&handle);",
    "nvrtc": """
        int nvrtcCreateProgram(void**, const char*, const char*, int, void*, void*);
        void* program;
        return nvrtcCreateProgram(&program, "__global__ void k() {}", "k.cu", 0, 0, 0);""",
    "nvrtc, compiling": """
        int nvrtcCreateProgram(void**, const char*, const char*, int, void*, void*);
        int nvrtcCompileProgram(void*, int, void*);
        void* program;
        if (nvrtcCreateProgram(&program, "__global__ void k() {}", "k.cu", 0, 0, 0) != 0) return 1;
        if (write(1, "inside the library", 18) < 0) return 1;
        return nvrtcCompileProgram(program, 0, 0);""",
}
_WORK = """
#include <cudashim.h>
#include <unistd.h>
extern "C" int work() {{ {call} }}
extern "C" int is_loaded() {{ return {is_loaded}; }}
"""
# It takes its time to load, and exit handlers that run meanwhile destroy what it is still using.
_SLOW_TO_LOAD = """
#include <unistd.h>
static struct Part {
  int* volatile value = new int(7);
  ~Part() { value = nullptr; }
} part;
static struct Whole {
  Whole() { for (int i = 0; i < 20; ++i) usleep(143 * *part.value); }
} whole;
extern "C" int cudaDeviceSynchronize() { return *part.value; }
"""
_SLOW_TO_CLOSE = """
#include <unistd.h>
#include <atomic>
#include <string>
std::atomic<bool>* is_closing;
static std::string destroyed_later(100, 'x');
static struct Global {
  ~Global() { *is_closing = true, usleep(100000); }
} global;
"""
_DAEMON = """
import ctypes, os, sys, threading, time
race, microseconds, path = sys.argv[1:]
module = ctypes.CDLL(path) if race == "python" else None
def work():
    global module
    module = module or ctypes.CDLL(path)
    module.work()
thread = threading.Thread(target=work, daemon=True)
thread.start()
time.sleep(int(microseconds) / 1e6)
if module and module.is_loaded() and thread.is_alive():
    os.write(1, b"inside the library")
"""


@dataclass(frozen=True)
class Platform:
    """What builds and runs the programs. The default is this machine's own."""

    lib: Path = build.LIB
    cxx: str = build.TOOLCHAIN["cxx"]
    program_flags: tuple = ()
    python: tuple = (build.TOOLCHAIN["python"],)
    cublas_12: Path | None = None  # In place of CUDA 13's, which needs glibc 2.27.

    def compile(self, source, name, *flags):
        def make(path):
            (path / "source.cpp").write_text(source)
            options = ["-O1", "-pthread", "-I", build.ROOT / "include", *flags, "-ldl"]
            build.run(self.cxx, path / "source.cpp", *options, "-o", path / name)

        return build.made_once((self, source, name, flags), make) / name

    def library(self, source, name, *flags):
        return self.compile(source, name, "-shared", "-fPIC", f"-Wl,-soname,{name}", *flags)


def real_library(name, platform):
    if name == "cudart":
        return platform.library(_SLOW_TO_LOAD, "libcudart.so.13")
    return (name == "cublas" and platform.cublas_12) or nvidia.real(name)


def _command(race, work, form, platform):
    """Its words before the delay, and those after it."""
    name = work.partition(",")[0]
    if form == "direct":
        real = real_library(name, platform)
        link, is_loaded = (real, f"-Wl,-rpath,{real.parent}"), "1"
    else:
        cuda = 12 if name == "cublas" and platform.cublas_12 else 13
        link = build.link(form, name, cuda=cuda, lib=platform.lib)
        is_loaded = f"cudashim_{name}_path() != nullptr"
    source = _WORK.format(call=_CALLS[work], is_loaded=is_loaded)
    if race.startswith("python"):
        module = platform.library(source, "libwork.so", *link)
        return [*platform.python, "-S", "-c", _DAEMON, race], [module]
    main = build.PROGRAMS / "exit_races.cpp"
    program = platform.compile(source, "program", main, *platform.program_flags, *link)
    if race == "slow-plugin":
        return [program, race], [platform.library(_SLOW_TO_CLOSE, "libplugin.so")]
    return [program, race], _modules(platform) if race == "many-modules" else []


def _modules(platform):
    module = platform.library("int nothing;\n", "libmodule.so")

    def make(path):
        for number in range(301):
            shutil.copy(module, path / f"{number}.so")

    return sorted(build.made_once(module, make).glob("*.so"))


def outcomes(machine, race, work, form, *, runs, longest_ms, has_cuda=True, platform=None):
    """How the runs ended. In each, the main thread ends after a seeded delay."""
    platform = platform or Platform()
    name = work.partition(",")[0]
    before, after = _command(race, work, form, platform)
    env = {"CUDASHIM_PATH": real_library(name, platform).parent} if has_cuda else {}
    chooser = random.Random(f"{race} {name}")

    def run(delay):
        done = machine.run("timeout", "10", *before, delay, *after, check=False, **env)
        if (done.returncode, done.stderr) == (0, ""):
            return CLEAN
        return IN_WINDOW if done.stdout else f"status {done.returncode} {done.stderr[:200]}"

    # More runs at once than there are cores, so that each is under load.
    with ThreadPoolExecutor(2 * os.cpu_count()) as pool:
        return Counter(pool.map(run, (chooser.randrange(1000 * longest_ms) for _ in range(runs))))
