"""What calls cost on the simulated GPU."""

import sys
from collections.abc import Iterator
from functools import partial

from measuring import Machine, Row, numbers, paired, source

from support import build, nvidia

_REAL_LAUNCH = 5000  # Nanoseconds, as commonly measured on a card.


def simulated_calls(machine: Machine) -> Iterator[Row]:
    program = build.compile_c(source("simulated_calls.c"), "-O2", nvidia.runtime())
    command = [sys.executable, "-B", "-m", "cudashim", "run", "--simulate", "h100", "--", program]
    run = partial(numbers, machine, *command, **build.PACKAGE)
    launches, allocations = paired(partial(run, 1_000_000), partial(run, 1000), 7)
    real = [_REAL_LAUNCH] * len(launches[1])
    yield Row("A skipped launch", "ns", launches[1], real, "a real launch, not measured here")
    yield Row("A skipped launch, a million allocations live", "ns", *launches, "a thousand")
    yield Row("Allocate, copy and free, a million live", "ns", *allocations, "a thousand")
