"""Asking pip or uv what it would install. Each reads the user's own index settings."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from ..errors import UserError
from .pins import Pin
from .requirements import Requirements
from .target import Target

_MOST_LINES = 6


def resolve(requirements: Requirements, target: Target) -> list[Pin]:
    if sys.stderr.isatty():
        print(f"Resolving with {target.installer}...", file=sys.stderr)
    with tempfile.TemporaryDirectory(prefix="cudashim-") as scratch:
        wanted, constraints = Path(scratch, "requirements.txt"), Path(scratch, "constraints.txt")
        wanted.write_bytes(os.fsencode("\n".join(requirements.lines)))
        constraints.write_bytes(os.fsencode("\n".join(requirements.constraints)))
        resolver = _with_uv if target.installer == "uv" else _with_pip
        return resolver(wanted, constraints, target.python)


def _with_pip(wanted: Path, constraints: Path, python: str) -> list[Pin]:
    # Where the index serves no metadata, fast-deps reads it out of the wheel by range requests.
    options = "--dry-run --ignore-installed --quiet --report=- --use-feature=fast-deps".split()
    pip = [sys.executable, "-m", "pip", "--python", python]
    log = wanted.with_name("pip.log")
    options += ["-r", str(wanted), "-c", str(constraints), "--log", str(log)]
    try:
        report = _run("pip", [*pip, "install", *options])
    except UserError as error:
        # Only pip's log names an index that it passed over, or why a project did not build.
        logged = log.read_text(errors="replace") if log.exists() else ""
        failures = re.findall(r"Could not fetch URL .*(?= - skipping)", logged)
        builds = re.findall(r"(?m)^\S+ +((?:error|\w+Error): (?!subprocess-).*)", logged)
        raise UserError(". ".join([str(error), *failures[-1:], *builds[:1]])) from error
    return [
        Pin(
            canonicalize_name(item["metadata"]["name"]),
            Version(item["metadata"]["version"]),
            item["is_direct"],
        )
        for item in json.loads(report)["install"]
    ]


def _with_uv(wanted: Path, constraints: Path, python: str) -> list[Pin]:
    uv = os.environ.get("UV") or shutil.which("uv")
    if not uv:
        raise UserError("uv is not on PATH; install it, or give --installer pip")
    options = ["--no-header", "--no-annotate", "--python", python, "-c", str(constraints)]
    listing = _run("uv", [uv, "pip", "compile", *options, str(wanted)])
    return [
        Pin(canonicalize_name(name), Version(version or "0"), is_url=not version)
        for name, version in re.findall(r"(?m)^(\w[\w.-]*)(?:===?(\S+)| @ )", listing)
    ]


def _run(installer: str, command: list[str]) -> str:
    done = subprocess.run(command, capture_output=True, errors="replace", check=False)
    if done.returncode:
        lines = [line.strip() for line in done.stderr.splitlines() if "fast-deps" not in line]
        said = " ".join([line for line in lines if line][-_MOST_LINES:])
        raise UserError(f"{installer} cannot resolve the requirements: {said}")
    return done.stdout
