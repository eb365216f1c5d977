"""The Python that the packages are for, and the markers that hold there."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from packaging.markers import Marker

from ..errors import UserError

_ALWAYS, _NEVER = "os_name != ''", "os_name == ''"
_TEST_OF_EXTRA = re.compile(r"""\bextra\s*([=!])=\s*["']([^"']*)["']""")


@dataclass(frozen=True)
class Target:
    python: str
    version: str
    installer: str  # "pip" or "uv"

    @property
    def pip(self) -> str:
        return "uv pip" if self.installer == "uv" else "pip"


def find_target(python: str | None, installer: str | None) -> Target:
    """By default the active virtual environment's, else our own."""
    active = os.environ.get("VIRTUAL_ENV")
    named = python or (active and f"{active}/bin/python") or sys.executable
    path = shutil.which(named)
    if not path:
        raise UserError(f"{named}: no such Python; name one with --python")
    code = "import platform; print(platform.python_version())"
    done = subprocess.run([path, "-c", code], capture_output=True, errors="replace", check=False)
    if not re.match(r"\d+\.\d+\.\d+", done.stdout):
        raise UserError(f"{named} does not answer as Python does; name one with --python")
    return Target(os.path.abspath(path), done.stdout.strip(), installer or _installer_of(path))


def holds(marker: str, python_version: str, extras: Collection[str] = ()) -> bool:
    """On this machine. `extras` are the chosen extras and dependency groups, all at once."""

    def decided(test: re.Match[str]) -> str:
        return _ALWAYS if (test[2] in extras) == (test[1] == "=") else _NEVER

    environment = {
        "python_version": ".".join(python_version.split(".")[:2]),
        "python_full_version": python_version,
    }
    chosen = {"extras": frozenset(extras), "dependency_groups": frozenset(extras)}
    text = _TEST_OF_EXTRA.sub(decided, marker)
    return not text or Marker(text).evaluate({**environment, **chosen}, context="lock_file")


def _installer_of(python: str) -> str:
    """uv sets UV for the programs that it starts, and signs the environments that it makes."""
    settings = Path(python).parent.with_name("pyvenv.cfg")
    is_made_by_uv = settings.is_file() and b"\nuv = " in settings.read_bytes()
    has_pip = Path(python).with_name("pip").exists()
    return "uv" if os.environ.get("UV") or (is_made_by_uv and not has_pip) else "pip"
