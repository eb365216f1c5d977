"""What starting a program costs: loading, registering kernels, and real applications."""

import sys
from collections.abc import Iterator
from functools import partial

from measuring import EMPTY_PROGRAM, Machine, Row, numbers, paired, source, spawn

from support import applications, build, nvidia

_TWELVE = (
    "cudart cublas cublasLt cufft curand cusolver cusparse nvrtc nvJitLink cudnn nccl cupti".split()
)


def _time_and_memory(
    what: str, ours: partial[list[float]], theirs: partial[list[float]], rounds: int
) -> Iterator[Row]:
    times, sizes = paired(ours, theirs, rounds)
    yield Row(what, "ms", *times, "real libraries")
    yield Row(what, "MiB", *sizes, "real libraries")


def twelve_libraries(machine: Machine) -> Iterator[Row]:
    files = [nvidia.runtime(), *map(nvidia.library, _TWELVE[1:])]
    folders = dict.fromkeys(f"-Wl,-rpath,{file.parent}" for file in files)
    real = build.compile_c(EMPTY_PROGRAM, "-Wl,--no-as-needed", *files, *folders)
    ours = build.compile_c(EMPTY_PROGRAM, *build.link("dropin", *_TWELVE))
    start = partial(spawn, machine)
    yield from _time_and_memory(
        "Start with twelve libraries", partial(start, ours), partial(start, real), 21
    )
    empty = partial(start, build.compile_c(EMPTY_PROGRAM))
    times, sizes = paired(partial(start, ours), empty, 101)
    yield Row("Start with twelve libraries", "ms", *times, "empty process")
    yield Row("Start with twelve libraries", "MiB", *sizes, "empty process")
    # The least that a library can cost: linked as a shim is, with no import and no relocation.
    options = ["-nostdlib", "-Wl,-z,noseparate-code"]
    function = "int f(void) { return 0; }\n"
    least = [build.shared_library(function, f"lib{n}.so", *options) for n in range(12)]
    folder = machine.home / "least"
    for library in least:
        machine.install(folder, library)
    floor = build.compile_c(EMPTY_PROGRAM, "-Wl,--no-as-needed", *least, f"-Wl,-rpath,{folder}")
    times = paired(partial(start, floor), empty, 101)[0]
    yield Row("Start with twelve libraries of one function each", "ms", *times, "empty process")


def registration(machine: Machine) -> Iterator[Row]:
    folder = nvidia.runtime().parent
    direct = build.compile_c(
        source("registration.c"), "-O2", nvidia.runtime(), f"-Wl,-rpath,{folder}"
    )
    shim = build.compile_c(source("registration.c"), "-O2", *build.link("private", "cudart"))
    run = partial(numbers, machine)
    absent, found = partial(run, shim, 1), partial(run, shim, 1, "loaded", CUDA_HOME=folder)
    cases = [
        ("Registering 35,000 entries, absent", absent, partial(run, direct, 1), "real runtime"),
        (
            "Registering 35,000 entries, found",
            found,
            partial(run, direct, 1, "loaded"),
            "real runtime",
        ),
        ("Registering 350,000 entries, absent", partial(run, shim, 10), absent, "35,000"),
        (
            "Registering 350,000 entries, found",
            partial(run, shim, 10, "loaded", CUDA_HOME=folder),
            found,
            "35,000",
        ),
        (
            "The same, linked directly",
            partial(run, direct, 10, "loaded"),
            partial(run, direct, 1, "loaded"),
            "35,000",
        ),
    ]
    for what, ours, theirs, beside in cases:
        yield Row(what, "ms", *paired(ours, theirs, 21)[0], beside, scale=1e-6)


def real_programs(machine: Machine) -> Iterator[Row]:
    prefix, aside = applications.llama_cpp()
    llama = partial(spawn, machine, prefix / "bin/llama-cli", "--version")
    real = partial(llama, LD_LIBRARY_PATH=f"{aside}/lib:{nvidia.driver().parent}")
    yield from _time_and_memory(
        "llama-cli --version", partial(llama, LD_LIBRARY_PATH=build.folder("dropin")), real, 11
    )

    torch, needs, wheels = applications.torch(applications.TORCH_VERSIONS[0])
    python = partial(
        spawn, machine, sys.executable, "-c", "import torch", PYTHONPYCACHEPREFIX=machine.home
    )
    ours = partial(
        python, PYTHONPATH=f"{torch}:{needs}", LD_LIBRARY_PATH=build.folder("dropin", 12)
    )
    yield from _time_and_memory(
        "import torch", ours, partial(python, PYTHONPATH=f"{torch}:{needs}:{wheels}"), 5
    )
