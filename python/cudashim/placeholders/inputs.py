"""From the command's arguments to the packages that they would install."""

import os
import re
import tempfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from ..catalogue import Catalogue
from ..errors import UserError
from ..files import scratch_beside
from ..shipping.analysis import analyse
from ..shipping.contents import open_contents
from .locks import read_lock
from .pins import Pin
from .requirements import Requirements
from .resolving import resolve
from .target import Target, holds

_FILE_ENDINGS = (".txt", ".in", ".lock", ".toml", ".whl")


@dataclass
class Inputs:
    pins: list[Pin] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)  # Those that give them to `pip install`.
    # "uv", "poetry", "pylock" or "hashed": an installer would refuse a placeholder along with these.
    strict_kinds: set[str] = field(default_factory=set)
    uv_options: list[str] = field(default_factory=list)  # For `uv sync`.
    needed_whole: dict[str, str] = field(default_factory=dict)  # Wheels, with the reasons.


def read_inputs(
    given: Sequence[str], target: Target, extras: Collection[str], catalogue: Catalogue
) -> Inputs:
    inputs, requirements = Inputs(), Requirements()
    for text in given:
        path = Path(text)
        if not os.path.exists(path) or (path.is_dir() and "/" not in text and text != "."):
            if text.endswith(_FILE_ENDINGS) and not re.search(r"[@:]", text):
                raise UserError(f"{text}: no such file")
            requirements.add(text, "the command line")
            inputs.arguments.append(text)
        elif path.is_dir() or text.endswith((".whl", ".tar.gz")):
            requirements.lines.append(path.resolve().as_uri())
            inputs.arguments.append(text)
            if text.endswith(".whl"):
                inputs.needed_whole |= _needed_whole(path, catalogue)
        elif text.endswith(".toml") or (text.endswith(".lock") and "require" not in path.name):
            lock = read_lock(path, target.version, extras)
            inputs.pins += lock.pins
            inputs.strict_kinds.add(lock.kind)
            inputs.uv_options += lock.uv_options
            inputs.arguments += ["-r", text] if lock.kind == "pylock" else []
        else:
            requirements.add_file(path)
            inputs.arguments += ["-r", text]
    if requirements.hashed:
        inputs.strict_kinds.add("hashed")
    # Installers demand that a file with hashes lists every package, so it needs no resolving.
    named = [line for line in requirements.lines if not line.startswith("--")]
    if len(named) == len(requirements.hashed) and all(map(_pinned_version, requirements.hashed)):
        inputs.pins += [_pin_of(each, target) for each in requirements.hashed]
    else:
        inputs.pins += resolve(requirements, target)
    return inputs


def _pinned_version(requirement: Requirement) -> Version | None:
    exact = (each.version for each in requirement.specifier if each.operator == "==")
    return next((Version(version) for version in exact if "*" not in version), None)


def _pin_of(requirement: Requirement, target: Target) -> Pin:
    version = _pinned_version(requirement)
    assert version is not None
    is_wanted = holds(str(requirement.marker or ""), target.version)
    return Pin(canonicalize_name(requirement.name), version, is_wanted=is_wanted)


def _needed_whole(wheel: Path, catalogue: Catalogue) -> dict[str, str]:
    """NVIDIA's wheels of which this one links something that no drop-in has."""
    with open_contents(wheel) as contents, scratch_beside(Path(tempfile.gettempdir())) as scratch:
        analysis = analyse(contents, catalogue, scratch, None)
    reasons = {}
    for need, users in analysis.not_covered.items():
        holder = analysis.identifier.shares_wheel_with(need)
        for shim in catalogue.find(holder.library) if holder else []:
            reasons[shim.variant.wheel] = f"{users[0]} links its {need}, which has no shim"
    for use in analysis.uses:
        for symbol, user in use.lacking.items():
            reasons[use.shim.variant.wheel] = f"{user} imports {symbol}, which the drop-in lacks"
    return reasons
