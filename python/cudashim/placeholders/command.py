"""Writing a folder of placeholders, and saying what to run next."""

import os
import shlex
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..catalogue import Catalogue
from ..errors import UserError
from ..output import output_folder
from ..terminal import printable, size_in_words, some
from .inputs import Inputs, read_inputs
from .pins import Pin
from .target import Target
from .wheels import Placeholder, is_nvidias_wheel, placeholder_for, shims_in_wheel, write_wheel

_MARKER = ".cudashim-placeholders"
_CAUTIONS = {
    "uv": "A plain `uv run` or `uv sync` would fetch the real ones; use `uv run --no-sync`.",
    "poetry": "`poetry install` would fetch the real ones; `poetry export` is a plugin.",
}


@dataclass(frozen=True)
class Options:
    catalogue: Catalogue
    target: Target
    extras: Collection[str]
    keep: Collection[str]  # Shims' names.


@dataclass(frozen=True)
class Result:
    folder: Path
    replaced: list[Placeholder]
    size: int
    left_alone: dict[Pin, str]
    next_line: str
    caution: str


def make_placeholders(given: Sequence[str], folder: Path, options: Options) -> Result:
    catalogue = options.catalogue
    inputs = read_inputs(given, options.target, options.extras, catalogue)
    replaced, left_alone = _choose(inputs, options)
    names = {placeholder.name for placeholder in replaced}
    with output_folder(folder, _MARKER) as new:
        size = 0
        for placeholder in replaced:
            needed = (each for shim in placeholder.shims for each in catalogue.needed_by(shim))
            needs = {shim.variant.wheel for shim in needed} & names - {placeholder.name}
            size += write_wheel(placeholder, needs, options.target.pip, new).stat().st_size
    next_line = _next_line(inputs, replaced, folder, options)
    caution = " ".join(_CAUTIONS[kind] for kind in sorted(inputs.strict_kinds & _CAUTIONS.keys()))
    return Result(folder, replaced, size, left_alone, next_line, caution)


def as_text(result: Result) -> str:
    lines = [f"replaced {each.name} {each.version}" for each in result.replaced]
    for pin, reason in result.left_alone.items():
        lines.append(f"left {pin.name} {pin.version} alone: {reason}")
    if newer := [each.name for each in result.replaced if each.is_newer_than_known]:
        lines.append(
            f"newer than this cudashim: {some(newer)}. A program that links a function which came"
            " with them will not start"
        )
    if result.replaced:
        lines += filter(None, [result.caution])
        count = f"{len(result.replaced)} placeholder{'s' * (len(result.replaced) > 1)}"
        lines.append(f"Wrote {count} ({size_in_words(result.size)}) to {result.folder}. Next:")
    else:
        lines.append(
            "No placeholder was written. For a program that needs CUDA without requiring NVIDIA's"
            " wheels, use `cudashim run`. Next:"
        )
    lines.append(f"  {result.next_line}")
    return "\n".join(map(printable, lines))


def _choose(inputs: Inputs, options: Options) -> tuple[list[Placeholder], dict[Pin, str]]:
    catalogue = options.catalogue
    pins = [p for p in inputs.pins if is_nvidias_wheel(p.name) or shims_in_wheel(p.name, catalogue)]
    reasons = dict(inputs.needed_whole)
    for shim in (shim for shim in catalogue if shim.name in options.keep):
        reasons[shim.variant.wheel] = "--keep names it"
    for name in filter(None, list(reasons)):
        for shim in shims_in_wheel(name, catalogue):
            for needed in catalogue.needed_by(shim):
                reasons.setdefault(needed.variant.wheel, f"{name} stays and needs it")

    replaced: dict[str, Placeholder] = {}
    left_alone = {}
    wanted = {pin.name for pin in pins if pin.is_wanted}
    for pin in sorted(set(pins)):
        if not pin.is_wanted:
            if pin.name not in wanted:
                left_alone[pin] = "it is for another platform or Python, or needs an --extra"
            continue
        outcome = reasons.get(pin.name) or placeholder_for(pin.name, pin.version, catalogue)
        if pin.is_url:
            left_alone[pin] = "it is required by its URL"
        elif isinstance(outcome, str):
            left_alone[pin] = outcome
        elif (other := replaced.setdefault(pin.name, outcome)).version != outcome.version:
            raise UserError(
                f"the inputs want both {other.version} and {outcome.version} of {pin.name};"
                " make a folder for each"
            )
    return list(replaced.values()), left_alone


def _next_line(inputs: Inputs, replaced: list[Placeholder], folder: Path, options: Options) -> str:
    # Naming the files holds the installer to them, also once the index has a newer release.
    wheels = f"{shlex.quote(os.path.join('.', folder))}/*.whl" if replaced else ""
    pip, arguments = options.target.pip, shlex.join(inputs.arguments)
    if not inputs.strict_kinds:
        return " ".join(filter(None, [pip, "install", wheels, arguments]))
    steps = []
    if "uv" in inputs.strict_kinds:
        flags = [f"--no-install-package={placeholder.name}" for placeholder in replaced]
        steps.append(shlex.join(["uv", "sync", "--locked", *inputs.uv_options, *flags]))
    # What is installed already is not fetched, and so its hash is not checked.
    if wheels:
        steps.append(f"{pip} install --no-deps {wheels}")
    if "poetry" in inputs.strict_kinds:
        steps.append(f"poetry export | {pip} install -r /dev/stdin")
    if "pylock" in inputs.strict_kinds:
        # Our own pip: the target's may be too old to read a pylock.toml, and uv replaces what
        # differs from one in any way.
        pip = shlex.join([sys.executable, "-m", "pip", "--python", options.target.python])
    if arguments:
        steps.append(f"{pip} install {arguments}")
    return " && ".join(steps)
