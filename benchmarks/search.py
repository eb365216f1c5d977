"""What the search costs, and how that grows."""

import functools
from collections.abc import Iterator
from pathlib import Path

from measuring import EMPTY_PROGRAM, Machine, Row, numbers, paired, source, spawn

from support import build, nvidia


def first_call_program() -> Path:
    return Path(build.compile_c(source("first_call.c"), "-O2", *build.link("private", "cudart")))


def growth(machine: Machine) -> Iterator[Row]:
    for index in range(5000):
        (machine.home / f"entries/{index}").mkdir(parents=True)
    inputs = [("entries", 500, machine.home / "entries"), ("mappings", 2000, nvidia.runtime())]
    for kind, small, argument in inputs:
        run = functools.partial(numbers, machine, first_call_program(), kind)
        times, sizes, _ = paired(
            functools.partial(run, 10 * small, argument), functools.partial(run, small, argument)
        )
        what, beside = f"Search with {10 * small:,} {kind}", f"{small:,} {kind}"
        yield Row(what, "ms", *times, beside, scale=1e-6)
        yield Row(what, "KiB", *sizes, beside, scale=1 / 1024)


def _system_calls(machine: Machine, *command: object, **env: object) -> float:
    """Those that name a file or use a descriptor, between the program's two marks."""
    trace = machine.run("strace", "-e", "trace=%file,%desc,getppid", *command, **env).stderr
    return float(trace.split("getppid")[1].count("\n") - 1)


def first_call(machine: Machine) -> Iterator[Row]:
    program = first_call_program()
    load = functools.partial(numbers, machine, program, "load")
    empty = build.compile_c(EMPTY_PROGRAM)
    times = paired(lambda: [load()[0] / 1e6], lambda: spawn(machine, empty)[:1], 41)[0]
    yield Row("First call, nothing installed", "ms", *times, "empty process")
    alone = _system_calls(machine, program, "dlopen", "libcudart.so.13")
    ours = _system_calls(machine, program, "load")
    yield Row("First call, nothing installed", "file calls", [ours], [alone], "dlopen")

    root = machine.install("/usr/local/cuda/lib64", nvidia.runtime())
    plain = [program, "dlopen", root / nvidia.runtime().name]
    for step, env in [("`CUDA_HOME`", {"CUDA_HOME": root.parent}), ("the last step", {})]:
        what = f"First call, found by {step}"
        times = paired(
            functools.partial(load, **env), functools.partial(numbers, machine, *plain), 41
        )[0]
        yield Row(what, "ms", *times, "dlopen", scale=1e-6)
        yield Row(
            what,
            "file calls",
            [_system_calls(machine, program, "load", **env)],
            [_system_calls(machine, *plain)],
            "dlopen",
        )

    what = "First call that needs the driver, which is absent"
    device = functools.partial(_system_calls, machine, program, "device")
    yield Row(what, "file calls", [device()], [device(plain[-1])], "dlopen and the call")
