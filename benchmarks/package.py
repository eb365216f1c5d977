"""The size of the files, and the speed of the Python side."""

import os
import sys
import sysconfig
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from measuring import EMPTY_PROGRAM, Machine, Row, numbers, paired, spawn

from cudashim.catalogue import shipped
from support import build, nvidia
from support.distribution import make_wheel
from support.python import make_venv

_TIMED = "import time; t = time.perf_counter_ns(); {}; print(time.perf_counter_ns() - t)"


def sizes(machine: Machine) -> Iterator[Row]:
    def stripped(path: Path) -> float:
        build.run("strip", "-o", machine.home / "stripped", path)
        return float((machine.home / "stripped").stat().st_size / 1024)

    def added_by(library: Path, name: str) -> float:
        known = shipped().get(name, 13).manifest.functions
        functions = sorted(known, key=lambda each: (known[each].since, each))[:10]
        source = "".join(f"int {each}(void);\n" for each in functions)
        source += f"int main(void) {{ return {'() + '.join(functions)}(); }}\n"
        program = build.compile_c(source, "-Wl,--gc-sections", library)
        return stripped(program) - stripped(build.compile_c(EMPTY_PROGRAM))

    what = "The static form adds to a program of ten calls"
    runtime = added_by(build.link("static", "cudart")[0], "cudart")
    real = added_by(nvidia.runtime().with_name("libcudart_static.a"), "cudart")
    yield Row(f"{what}, runtime", "KiB", [runtime], [real], "real static runtime")
    for name in ("curand", "nvshmem"):
        size = added_by(build.link("static", name)[0], name)
        yield Row(f"{what}, {name}", "KiB", [size], [runtime], "the runtime's")


def python_side(machine: Machine) -> Iterator[Row]:
    python, site = make_venv(machine)
    machine.install(site / "nvidia/cu13/lib", nvidia.runtime())
    package = build.package_with(sysconfig.get_path("purelib"))
    run = partial(numbers, machine, python, "-c", PYTHONPYCACHEPREFIX=machine.home, **package)
    ours = _TIMED.format("import cudashim; assert cudashim.find_library('cudart')")
    theirs = _TIMED.format("import cuda.pathfinder as p; p.load_nvidia_dynamic_lib('cudart')")
    times = paired(partial(run, ours), partial(run, theirs))[0]
    yield Row("import cudashim, find_library", "ms", *times, "cuda-pathfinder", scale=1e-6)

    command = partial(
        spawn,
        machine,
        sys.executable,
        "-m",
        "cudashim",
        PYTHONPYCACHEPREFIX=machine.home,
        **build.PACKAGE,
    )
    module = build.shared_library(
        "plugin.c", "_ext.so", nvidia.runtime()
    ).read_bytes() + os.urandom(2 << 20)
    wheels = [
        make_wheel(machine.home, f"w{count}", {f"{i}.so": module for i in range(count)})
        for count in (100, 10)
    ]
    large, small = (partial(command, "repair", wheel, "-o", "repaired") for wheel in wheels)
    times, memory = paired(large, small, 1)
    yield Row("repair, 100 binaries of 2 MiB", "ms", *times, "10 binaries")
    yield Row("repair, 100 binaries of 2 MiB", "MiB", *memory, "10 binaries")
