"""How long the commands take, beside a plainer way to do a part of their work."""

import sys
import sysconfig
import zipfile
from collections.abc import Iterator
from functools import partial

from measuring import Machine, Row, paired, spawn

from support import applications, build, released
from support.distribution import make_wheel
from support.python import make_venv
from support.repairing import module


def _command(machine: Machine, *arguments: object, **env: object) -> list[float]:
    env = build.PACKAGE | {"PYTHONPYCACHEPREFIX": machine.home, "TMPDIR": machine.home} | env
    return spawn(machine, sys.executable, "-m", "cudashim", *arguments, **env)


def on_pytorchs_wheel(machine: Machine) -> Iterator[Row]:
    wheel = applications.torch_wheel("2.9.1")
    unzip = partial(spawn, machine, build.tool("unzip"), "-tq", wheel)
    for name, *options in (["inspect"], ["repair", "-o", "out"]):
        times, memory = paired(partial(_command, machine, name, wheel, *options), unzip, 1)
        yield Row(f"`{name}` of PyTorch's wheel", "s", *times, "`unzip -t`", scale=1e-3)
        yield Row(f"`{name}` of PyTorch's wheel", "MiB", *memory, "`unzip -t`")
    sizes = ([each.stat().st_size] for each in (next(machine.home.glob("out/*.whl")), wheel))
    yield Row("The repaired wheel", "MiB", *sizes, "the input", scale=1 / (1 << 20))


def _released_path() -> str:
    return f"{released.prefix()}/python:{sysconfig.get_path('purelib')}"


def one_small_change(machine: Machine) -> Iterator[Row]:
    files = {f"pkg/{file.relative_to(build.LIB)}": file for file in build.LIB.glob("cuda*/*.a")}
    stored = make_wheel(machine.home / "stored", "pkg", files | {"pkg/_ext.so": module()})
    wheel = machine.home / stored.name
    with zipfile.ZipFile(stored) as plain, zipfile.ZipFile(wheel, "w") as packed:
        for member in plain.infolist():
            packed.writestr(member.filename, plain.read(member), zipfile.ZIP_DEFLATED)
    arguments = ["repair", wheel, "-o", "out"]
    path = {"PYTHONPATH": _released_path()}
    path["PATH"] = f"{sysconfig.get_path('scripts')}:/usr/bin:/bin"  # For patchelf
    old = partial(spawn, machine, sys.executable, "-S", "-m", "cudashim", *arguments, **path)
    times = paired(partial(_command, machine, *arguments), old, 3)[0]
    yield Row("`repair`, where one small binary changes", "ms", *times, "cudashim 0.1")


def starting_run(machine: Machine) -> Iterator[Row]:
    """In a venv of its own: the tests' has hundreds of binaries, which `run` would read."""
    python, site = make_venv(machine)
    start = partial(spawn, machine, python, PYTHONPYCACHEPREFIX=machine.home, **build.PACKAGE)
    idle, run = partial(start, "-c", "pass"), partial(start, "-m", "cudashim", "run", "--", "true")
    yield Row("`run -- true`", "ms", *paired(run, idle)[0], "an idle Python")
    old = partial(run, PYTHONPATH=_released_path())
    yield Row("`run -- true`", "ms", *paired(run, old)[0], "cudashim 0.1")
    (site / "torch.pth").write_text("".join(f"{each}\n" for each in applications.torch("2.9.1")))
    with_torch = partial(run, VIRTUAL_ENV=python.parents[1])
    yield Row("`run -- true`, with PyTorch", "ms", *paired(with_torch, idle)[0], "an idle Python")
